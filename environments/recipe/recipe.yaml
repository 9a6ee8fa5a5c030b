# A conda package of mri-train and its library, for CPUs. `./run package` builds it.
# The versions are those of ../common.txt and ../cpu.txt, which a test checks.
package:
  name: mri-train
  version: 0.1.0

source:
  path: ../..

build:
  number: 0
  script:
    - cmake -S . -B build-package -G Ninja $CMAKE_ARGS -DCMAKE_BUILD_TYPE=Release -DMRI_BUILD_TESTS=OFF
    - cmake --build build-package --parallel "$CPU_COUNT"
    - cmake --install build-package

requirements:
  build:
    - gxx_linux-64 14.4.0.*
    - cmake 4.4.4.*
    - ninja 1.13.2.*
  host:
    - cli11 2.7.2.*
    - eigen 5.0.1.*
    - inja 3.5.0.*
    - nlohmann_json 3.12.0.*
    - tomlplusplus 3.3.0.*
    - xxhash 0.8.3.*
    - libtorch 2.13.0.* cpu_mkl*
    - dcmtk 3.7.0.*
    - expat 2.8.5.*
    - fmt 12.1.0.*
    - libcrc32c 1.1.2.*
    - libcurl 8.23.0.*
    - libiconv 1.18.*
    - libitk-devel 5.4.7.*
    - libutf8proc 2.11.3.*
    - libzip 1.12.1.*
    - lodepng 20220109.*
    - openjpeg 2.5.4.*
    - openmpi 5.0.10.*
    - openssl 3.6.5.*
    - zlib 1.3.2.*
  # The libraries are static, so a program that links them needs what they link.
  run:
    - libtorch 2.13.0.* cpu_mkl*
    - dcmtk 3.7.0.*
    - expat 2.8.5.*
    - fmt 12.1.0.*
    - libcrc32c 1.1.2.*
    - libcurl 8.23.0.*
    - libiconv 1.18.*
    - libitk-devel 5.4.7.*
    - libutf8proc 2.11.3.*
    - libzip 1.12.1.*
    - lodepng 20220109.*
    - openjpeg 2.5.4.*
    - openmpi 5.0.10.*
    - openssl 3.6.5.*
    - zlib 1.3.2.*

tests:
  - script:
      - mri-train --version

about:
  summary: Train on MRI stacks whose slice count differs from exam to exam
  license: Apache-2.0
  license_file: LICENSE
