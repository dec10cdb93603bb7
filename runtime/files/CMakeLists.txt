# Array files are a target of their own, so that compiled programs need none of these libraries.
find_package(PkgConfig REQUIRED)

pkg_check_modules(file_formats REQUIRED IMPORTED_TARGET GLOBAL libzip libpng zlib libjpeg sndfile)
# libcsv has no file for pkg-config.
find_library(TFC_LIBCSV csv REQUIRED)

tfc_objects(tfc_files_objects *.cpp tables/*.cpp)
target_link_libraries(tfc_files_objects PRIVATE tfc_runtime_objects nlohmann_json::nlohmann_json PkgConfig::file_formats
                      ${TFC_LIBCSV})
