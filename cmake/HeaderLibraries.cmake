# fmt and nlohmann_json for a build of the runtime alone. It uses only their headers, which are the same for every
# processor, so a cross build can take those of the machine that it runs on.

# Defines a target for the library whose headers are in `folder`, unless the including project has one.
function(tfc_header_library target folder header)
  if(TARGET ${target})
    return()
  endif()
  find_path(TFC_${folder}_INCLUDE_DIR ${folder}/${header} CMAKE_FIND_ROOT_PATH_BOTH REQUIRED)
  # Only this folder may show. Beside it lie the headers of the C library, which are for another processor.
  set(headers ${PROJECT_BINARY_DIR}/headers)
  file(MAKE_DIRECTORY ${headers})
  file(CREATE_LINK ${TFC_${folder}_INCLUDE_DIR}/${folder} ${headers}/${folder} SYMBOLIC)
  add_library(${target} INTERFACE IMPORTED)
  target_include_directories(${target} INTERFACE ${headers})
endfunction()

tfc_header_library(fmt::fmt fmt format.h)
tfc_header_library(nlohmann_json::nlohmann_json nlohmann json.hpp)
