# glibc has iconv, but in a conda environment GNU libiconv's header comes first.
find_package(Iconv REQUIRED)
target_link_libraries(core PUBLIC Iconv::Iconv)
