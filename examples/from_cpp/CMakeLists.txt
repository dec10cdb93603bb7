# A project of its own. It takes an installed tfc, or with -DTFC_GIT_URL=... builds one from a repository.
cmake_minimum_required(VERSION 3.25)
project(from_cpp CXX)

if(TFC_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(tfc GIT_REPOSITORY ${TFC_GIT_URL} GIT_TAG main)
  FetchContent_MakeAvailable(tfc)
else()
  find_package(tfc REQUIRED)
endif()

add_executable(from_cpp main.cpp)
target_link_libraries(from_cpp PRIVATE tfc::tfc)
