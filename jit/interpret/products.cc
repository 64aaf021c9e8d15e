// The operations that sum products.
#include <algorithm>
#include <cmath>
#include <vector>

#include "jit/interpret/operations.h"

namespace rondel::interpret {
namespace {

// Sums products of the elements of two arrays: floats in double, and integers modulo 2^64.
class DotProduct {
 public:
  DotProduct(const Array& a, const Array& b) : a_(a), b_(b) {}

  void Add(int64_t a_position, int64_t b_position) {
    if (IsFloat(a_.dtype())) {
      real_ += a_.GetFloat(a_position) * b_.GetFloat(b_position);
    } else {
      integer_ += a_.Get(a_position) * b_.Get(b_position);
    }
  }
  double real() const { return real_; }
  uint64_t bits() const { return IsFloat(a_.dtype()) ? EncodeFloat(a_.dtype(), real_) : integer_; }

 private:
  const Array& a_;
  const Array& b_;
  double real_ = 0;
  uint64_t integer_ = 0;
};

// Which of the blocks that the last `block_rank` axes of `x` form belongs to a batch index.
int64_t BlockOf(const Array& x, int block_rank, Index batch) {
  return PositionOf(batch, x.shape().first(x.rank() - block_rank));
}

// A plain matrix is one panel that holds every column.
void MultiplyByPanels(const Array& a, const Array& b, int block_rank, int64_t panels, Array& out) {
  const int64_t depth = a.dim(-1);
  const int64_t width = b.dim(-1);
  ForEachIndex(out.shape(), [&](int64_t position, Index index) {
    const Index batch = index.first(index.size() - 2);
    const int64_t row = BlockOf(a, 2, batch) * a.dim(-2) + index[batch.size()];
    const int64_t panel = BlockOf(b, block_rank, batch) * panels + index.back() / width;
    const int64_t column = index.back() % width;
    DotProduct sum(a, b);
    for (int64_t i = 0; i < depth; ++i) {
      sum.Add(row * depth + i, (panel * depth + i) * width + column);
    }
    out.Set(position, sum.bits());
  });
}

// Returns false if the row's result is 0 whatever the values are.
bool Softmax(std::vector<double>& scores, SoftmaxKind kind) {
  const bool is_hidden =
      std::ranges::all_of(scores, [](double score) { return score == -INFINITY; });
  if (scores.empty() || (is_hidden && kind == SoftmaxKind::kZeroIfHidden)) return false;
  const double largest = std::ranges::max(scores);
  double total = 0;
  for (double& score : scores) {
    score = std::exp(score - largest);
    total += score;
  }
  const bool drops = std::isnan(total) && kind == SoftmaxKind::kNanToZero;
  for (double& score : scores) score = drops ? 0 : score / total;
  return true;
}

}  // namespace

void MatMul(const Array& a, const Array& b, Array& out) { MultiplyByPanels(a, b, 2, 1, out); }

void PackedMatMul(const Array& a, const Array& panels, Array& out) {
  MultiplyByPanels(a, panels, 3, panels.dim(-3), out);
}

void Conv2d(const Operation& operation, const Array& x, const Array& weight, Array& out) {
  const std::vector<int64_t>& ints = operation.ints;
  const int64_t channels = weight.dim(1);
  ForEachIndex(out.shape(), [&](int64_t position, Index index) {
    const int64_t group = index[1] / (weight.dim(0) / ints[4]);
    int64_t tap = index[1] * channels * weight.dim(2) * weight.dim(3);
    DotProduct sum(x, weight);
    for (int64_t channel = 0; channel < channels; ++channel) {
      const int64_t plane = index[0] * x.dim(1) + group * channels + channel;
      for (int64_t i = 0; i < weight.dim(2); ++i) {
        const int64_t row = plane * x.dim(2) + index[2] * ints[0] + i * ints[2];
        for (int64_t j = 0; j < weight.dim(3); ++j) {
          sum.Add(row * x.dim(3) + index[3] * ints[1] + j * ints[3], tap++);
        }
      }
    }
    out.Set(position, sum.bits());
  });
}

void Attention(const Array& q, const Array& k, const Array& v, const Array& scale,
               const Array& bias, const Array* visible, SoftmaxKind kind, Array& out) {
  if (out.size() == 0) return;
  const int64_t keys = k.dim(-2);
  const int64_t depth = q.dim(-1);
  const int64_t width = v.dim(-1);
  std::vector<double> weights(keys);
  ForEachIndex(out.shape().first(out.rank() - 1), [&](int64_t row, Index index) {
    const Index batch = index.first(index.size() - 1);
    const int64_t query = BlockOf(q, 2, batch) * q.dim(-2) + index.back();
    const int64_t first_key = BlockOf(k, 2, batch) * keys;
    const int64_t first_value = BlockOf(v, 2, batch) * keys;
    std::vector<int64_t> score_index(index.begin(), index.end());
    score_index.push_back(0);
    for (int64_t key = 0; key < keys; ++key) {
      DotProduct score(q, k);
      for (int64_t i = 0; i < depth; ++i)
        score.Add(query * depth + i, (first_key + key) * depth + i);
      score_index.back() = key;
      weights[key] = bias.GetFloat(PositionOf(score_index, bias.shape()));
      if (visible == nullptr || visible->Get(PositionOf(score_index, visible->shape())) != 0) {
        weights[key] += score.real() * scale.GetFloat(0);
      }
    }
    const bool attends = Softmax(weights, kind);
    for (int64_t column = 0; column < width; ++column) {
      double sum = 0;
      for (int64_t key = 0; attends && key < keys; ++key) {
        sum += weights[key] * v.GetFloat((first_value + key) * width + column);
      }
      out.Set(row * width + column, EncodeFloat(out.dtype(), sum));
    }
  });
}

}  // namespace rondel::interpret
