# A conda package of mri-train, its library and the Python package. `./run package` builds it, and gives `python` and `flavour`.
# The versions are those of the lists in the folder above, which a test checks.
package:
  name: mri-train
  version: 0.2.0

source:
  path: ../..

build:
  number: 0
  string: ${{ flavour }}_py${{ python | version_to_buildstring }}
  script:
    - cmake -S . -B build-package -G Ninja $CMAKE_ARGS -DCMAKE_BUILD_TYPE=Release -DMRI_BUILD_TESTS=OFF
      -DMRI_WITH_CUDA=${{ "OFF" if flavour == "cpu" else "ON" }}
    - cmake --build build-package --parallel "$CPU_COUNT"
    - cmake --install build-package
    - CMAKE_BUILD_PARALLEL_LEVEL="$CPU_COUNT" "$PYTHON" -m pip install --no-deps --no-build-isolation ./python

requirements:
  build:
    - gxx_linux-64 14.4.0.*
    - cmake 4.4.4.*
    - ninja 1.13.2.*
    - if: flavour == "cuda13"
      then:
        - cuda-version 13.0.*
        - cuda-nvcc
  host:
    - python
    - pip
    - nanobind 2.12.0.*
    - scikit-build-core 1.1.1.*
    - if: flavour == "cuda13"
      then: [cuda-cudart-dev, cuda-libraries-dev, cuda-nvtx-dev, cuda-nvrtc-dev, cudnn, nccl]
    - cli11 2.7.2.*
    - eigen 5.0.1.*
    - inja 3.5.0.*
    - libboost-headers 1.91.0.*
    - nlohmann_json 3.12.0.*
    - tomlplusplus 3.3.0.*
    - xxhash 0.8.3.*
    - if: flavour == "cuda13"
      then:
        - cuda-version 13.0.*
        - libtorch 2.10.0.* cuda130_mkl*
      else:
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
    - python
    - numpy >=1.23
    - if: flavour == "cuda13"
      then:
        - cuda-version 13.0.*
        - libtorch 2.10.0.* cuda130_mkl*
      else:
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
      - python -c "import mri_train"

about:
  summary: Train on MRI stacks whose slice count differs from exam to exam
  license: Apache-2.0
  license_file: LICENSE
