// A stand-in for CANN's runtime and its operators, with their published signatures. Device memory is
// the host's, two events lie 1 ms apart, and the top-k only prints what it was asked. Device 1
// has a single core.
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>

using aclrtStream = void*;
using aclrtEvent = void*;
enum aclrtMemMallocPolicy { ACL_MEM_MALLOC_HUGE_FIRST };
enum aclrtMemcpyKind { ACL_MEMCPY_HOST_TO_DEVICE, ACL_MEMCPY_DEVICE_TO_HOST };
enum aclDataType { ACL_FLOAT, ACL_FLOAT16, ACL_BF16, ACL_INT32, ACL_INT64 };
enum aclrtDevAttr { ACL_DEV_ATTR_VECTOR_CORE_NUM };
enum aclFormat { ACL_FORMAT_ND };
struct aclTensor { int64_t width; };
struct aclOpExecutor;

inline int aclInit(const char*) { return 0; }
inline int aclFinalize() { return 0; }
inline int aclrtSetDevice(int32_t) { return 0; }
inline int aclrtGetDeviceInfo(uint32_t device, aclrtDevAttr, int64_t* cores) {
    return *cores = device == 0 ? 48 : 1, 0;
}
inline int aclrtResetDevice(int32_t) { return 0; }
inline int aclrtCreateStream(aclrtStream*) { return 0; }
inline int aclrtDestroyStream(aclrtStream) { return 0; }
inline int aclrtSynchronizeStream(aclrtStream) { return 0; }
inline int aclrtCreateEvent(aclrtEvent*) { return 0; }
inline int aclrtDestroyEvent(aclrtEvent) { return 0; }
inline int aclrtRecordEvent(aclrtEvent, aclrtStream) { return 0; }
inline int aclrtEventElapsedTime(float* ms, aclrtEvent, aclrtEvent) { return *ms = 1, 0; }
inline int aclrtMalloc(void** address, size_t size, aclrtMemMallocPolicy) {
    return *address = std::malloc(size), size == 0;
}
inline int aclrtMemcpy(void* to, size_t room, const void* from, size_t count, aclrtMemcpyKind) {
    return std::memcpy(to, from, count), count > room;
}

inline aclTensor* aclCreateTensor(const int64_t* shape, uint64_t rank, aclDataType, const int64_t*,
                                  int64_t, aclFormat, const int64_t*, uint64_t, void*) {
    return new aclTensor{shape[rank - 1]};
}

#define PLAN(name, ...) inline int name##GetWorkspaceSize(__VA_ARGS__, uint64_t*, aclOpExecutor**)
#define RUN(name) inline int name(void*, uint64_t, aclOpExecutor*, aclrtStream) { return 0; }
PLAN(aclnnTopk, const aclTensor* x, int64_t k, int64_t dim, bool largest, bool sorted,
     aclTensor* values, aclTensor*) {
    std::fprintf(stderr, "aclnnTopk %ld -> %ld k=%ld dim=%ld largest=%d sorted=%d\n", x->width,
                 values->width, k, dim, largest, sorted);
    return 0;
}
PLAN(aclnnSort, const aclTensor*, bool, int64_t, bool, aclTensor*, aclTensor*) { return 1; }
PLAN(aclnnArgMax, const aclTensor*, int64_t, bool, aclTensor*) { return 1; }
PLAN(aclnnArgMin, const aclTensor*, int64_t, bool, aclTensor*) { return 1; }
PLAN(aclnnMoeGatingTopKSoftmaxV2, const aclTensor*, const aclTensor*, int64_t, int64_t, bool,
     const aclTensor*, const aclTensor*, const aclTensor*) { return 1; }
PLAN(aclnnTopKTopPSample, const aclTensor*, const aclTensor*, const aclTensor*, const aclTensor*,
     double, bool, int64_t, const aclTensor*, const aclTensor*) { return 1; }
RUN(aclnnTopk) RUN(aclnnSort) RUN(aclnnArgMax) RUN(aclnnArgMin)
RUN(aclnnMoeGatingTopKSoftmaxV2) RUN(aclnnTopKTopPSample)
