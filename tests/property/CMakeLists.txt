tfc_test(property generator_test.cpp)
target_link_libraries(test-property PRIVATE tfc_fuzz)

# A seeded slice of what tfc-fuzz runs at length.
add_test(NAME property.interp COMMAND tfc-fuzz --device interp --count 300 --elements 1000)
add_test(NAME property.cpu COMMAND tfc-fuzz --device cpu --count 200)
add_test(NAME property.sim COMMAND tfc-fuzz --device sim --count 100 --elements 5000)
# On a CPU with fused multiply-adds, about one of these in five fails if a back end may contract products as it likes.
add_test(NAME property.long.cpu COMMAND tfc-fuzz --long --device cpu --count 80 --no-shrink)
add_test(NAME property.long.sim COMMAND tfc-fuzz --long --device sim --count 100 --elements 5000 --no-shrink)

# Any candidate may win at some shape, so each must be right.
add_test(NAME property.candidates.cpu COMMAND tfc-fuzz --long --device cpu --seed 1000 --count 60 --no-shrink)
add_test(NAME property.candidates.sim COMMAND tfc-fuzz --long --device sim --seed 1000 --count 80 --elements 5000 --no-shrink)
set_tests_properties(property.candidates.cpu property.candidates.sim PROPERTIES ENVIRONMENT "TFC_SCHEDULE=random 1 one_pass")
add_test(NAME property.chains.cpu COMMAND tfc-fuzz --device cpu --groups chains --statements 2 --count 60 --elements 5000)
add_test(NAME property.chains.sim COMMAND tfc-fuzz --device sim --groups chains --statements 2 --count 40 --elements 3000)
set_tests_properties(property.chains.cpu property.chains.sim PROPERTIES ENVIRONMENT "TFC_SCHEDULE=random 2 chains")
