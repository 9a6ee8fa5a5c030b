#include "device/internal/process_group.h"

#include "base/internal/environment.h"
#include "mri/base/error.h"

#ifdef MRI_WITH_MPI
#include <mpi.h>
#endif

namespace mri {
namespace {

// Not SLURM_NTASKS, which a batch script has even when it starts one process.
bool was_launched() {
  const std::string count = from_environment({"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"});
  return !count.empty() && count != "1";
}

}  // namespace

#ifdef MRI_WITH_MPI

namespace {

bool failed = false;

// At exit, so that the error has been printed first.
void leave() {
  if (failed) MPI_Abort(MPI_COMM_WORLD, 1);
  MPI_Finalize();
}

}  // namespace

ProcessGroup ProcessGroup::launched() {
  if (!was_launched()) return {};
  int ready = 0;
  MPI_Initialized(&ready);
  if (ready == 0) {
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &ready);
    std::atexit(leave);
  }
  ProcessGroup group;
  MPI_Comm_rank(MPI_COMM_WORLD, &group.rank);
  MPI_Comm_size(MPI_COMM_WORLD, &group.size);
  if (group.size == 1) {
    throw Error(
        "Several processes were started, but MPI does not connect them. Use `srun --mpi=pmix` or Open MPI's mpirun, or "
        "start one task.");
  }
  MPI_Comm host = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, group.rank, MPI_INFO_NULL, &host);
  MPI_Comm_rank(host, &group.rank_on_host);
  MPI_Comm_size(host, &group.size_on_host);
  MPI_Comm_free(&host);
  return group;
}

void ProcessGroup::sum(float* values, int64_t count) const {
  if (size > 1) MPI_Allreduce(MPI_IN_PLACE, values, static_cast<int>(count), MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
}

void ProcessGroup::sum(double* values, int64_t count) const {
  if (size > 1) MPI_Allreduce(MPI_IN_PLACE, values, static_cast<int>(count), MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

int64_t ProcessGroup::max(int64_t value) const {
  if (size > 1) MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT64_T, MPI_MAX, MPI_COMM_WORLD);
  return value;
}

void ProcessGroup::broadcast(void* bytes, int count) const {
  if (size > 1) MPI_Bcast(bytes, count, MPI_BYTE, 0, MPI_COMM_WORLD);
}

void ProcessGroup::fail() const { failed = size > 1; }

#else

ProcessGroup ProcessGroup::launched() {
  if (was_launched())
    throw Error("Several processes were started, but this build lacks MPI. Build with -DMRI_WITH_MPI=ON.");
  return {};
}

void ProcessGroup::sum(float*, int64_t) const {}
void ProcessGroup::sum(double*, int64_t) const {}
int64_t ProcessGroup::max(int64_t value) const { return value; }
void ProcessGroup::broadcast(void*, int) const {}
void ProcessGroup::fail() const {}

#endif

}  // namespace mri
