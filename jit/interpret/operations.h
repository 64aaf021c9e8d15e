// What each opcode computes. The operation has constant dims and has passed the verifier, so only
// positions that come from data are left to check. Each function fills `out`, which has the
// operation's type.
#pragma once

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "jit/graph/attention.h"
#include "jit/graph/node.h"
#include "jit/interpret/array.h"

namespace rondel::interpret {

// elements.cc
void Source(const Operation& operation, Array& out);
void Copy(const Array& x, Array& out);
void View(const Operation& operation, const Array& x, Array& out);
absl::Status Strided(const Operation& operation, const Array& x, Array& out);
void Map(ScalarOp op, absl::Span<const Array* const> operands, Array& out);
absl::Status Check(const Operation& operation, const Array& value, const Array& ok, Array& out);
void Pad(const Operation& operation, const Array& x, const Array& fill, Array& out);
void Concat(int64_t axis, absl::Span<const Array* const> pieces, Array& out);
absl::Status Gather(int64_t axis, const Array& x, const Array& indices, Array& out);
absl::Status MaskedGather(const Array& x, const Array& positions, const Array& mask, Array& out);
absl::Status Scatter(const Operation& operation, const Array& base, const Array& positions,
                     const Array& values, const Array* mask, Array& out);

// reductions.cc
void Reduce(const Operation& operation, const Array& x, Array& out);
absl::Status SegmentReduce(ScalarOp op, const Array& x, const Array& starts, const Array& ends,
                           Array& out);
void Scan(ScalarOp op, const Array& x, Array& out);
void ArgSort(const Array& keys, Array& out);

// products.cc
void MatMul(const Array& a, const Array& b, Array& out);
void PackedMatMul(const Array& a, const Array& panels, Array& out);
void Conv2d(const Operation& operation, const Array& x, const Array& weight, Array& out);
void Attention(const Array& q, const Array& k, const Array& v, const Array& scale,
               const Array& bias, const Array* visible, SoftmaxKind kind, Array& out);

}  // namespace rondel::interpret
