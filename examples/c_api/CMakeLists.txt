# A project of its own, which builds against an installed Tenon.
cmake_minimum_required(VERSION 3.16)
project(spell LANGUAGES C)

find_package(tenon 0.1 REQUIRED)
find_package(Threads REQUIRED)

add_executable(spell spell.c)
target_compile_features(spell PRIVATE c_std_11)
target_link_libraries(spell PRIVATE tenon::runtime Threads::Threads)
