// Apart from gpu_on_host.h, so that these loops are optimised where the tests are not.

#include <c10/util/BFloat16.h>
#include <c10/util/Half.h>

#include "device/internal/cuda/layer_job.h"

namespace mri::testing {

void run_job_on_host(const cuda::LayerJob& job) {
  cuda::dispatch<c10::BFloat16, c10::Half>(job, [&]<class T, cuda::LayerJob::Kind kind>() {
    for (int thread = 0; thread < job.threads(); ++thread) cuda::LayerThread<T>(job, thread).template run<kind>();
  });
}

}  // namespace mri::testing
