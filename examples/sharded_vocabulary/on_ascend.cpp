// The sharded sampler on Ascend, with the packages of `sample.py -o .`.
//
// NOT RUN: neither a card nor CANN's compiler has seen this.

#include <hccl/hccl.h>

#include "candidates.h"
#include "merge.h"

// Device memory, allocated once. Each workspace starts with its program's constants.
struct Scratch {
    uint8_t *best, *best_ids;  // rows x 64, of bf16 and of i32
    uint8_t *all, *all_ids;    // chips x rows x 64
    uint8_t *candidates_workspace, *merge_workspace;
};

// Every rank calls this with its own shard of `logits` and `ids`, and the same `draws`. The shards
// lie in the order of the ranks. All four steps are enqueued on `stream`, and none blocks the host.
HcclResult sample(uint8_t* logits, uint8_t* ids, uint8_t* draws, uint8_t* tokens, uint64_t rows,
                  const Scratch& s, HcclComm group, aclrtStream stream) {
    sortir::launch_candidates(logits, ids, s.best, s.best_ids, s.candidates_workspace, stream);
    HcclResult status = HcclAllGather(s.best, s.all, rows * 64, HCCL_DATA_TYPE_BFP16, group, stream);
    if (status != HCCL_SUCCESS) return status;
    status = HcclAllGather(s.best_ids, s.all_ids, rows * 64, HCCL_DATA_TYPE_INT32, group, stream);
    if (status != HCCL_SUCCESS) return status;
    sortir::launch_merge(s.all, s.all_ids, draws, tokens, s.merge_workspace, stream);
    return HCCL_SUCCESS;
}
