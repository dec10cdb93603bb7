# Every build compiles it, and one with the address sanitizer links it with libFuzzer.
tfc_objects(tfc_parser_fuzzing parsers.cpp)
target_link_libraries(tfc_parser_fuzzing PUBLIC tfc)
if(TFC_SANITIZE STREQUAL address)
  add_executable(fuzz-parsers)
  target_link_libraries(fuzz-parsers PRIVATE tfc_parser_fuzzing fmt::fmt -fsanitize=fuzzer)
endif()
