cmake_minimum_required(VERSION 3.16)
project(compiler_user LANGUAGES CXX)

find_package(tenon REQUIRED COMPONENTS runtime compiler)

add_executable(compiler_user main.cpp)
target_link_libraries(compiler_user PRIVATE tenon::compiler tenon::runtime)
