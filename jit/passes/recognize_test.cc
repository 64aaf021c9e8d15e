// Which spellings are recognised, and that the interpreter finds the same values before and after.
#include <cmath>
#include <functional>
#include <random>
#include <vector>

#include "absl/algorithm/container.h"
#include "gtest/gtest.h"
#include "jit/graph/build.h"
#include "jit/graph/verify.h"
#include "jit/interpret/interpreter.h"
#include "jit/passes/match.h"
#include "jit/passes/passes.h"

namespace rondel {
namespace {

using build::Cast;
using build::Map;
using build::MatMul;
using build::Reduce;
using build::Reshape;
using build::Select;
using build::Transpose;
using enum DType;
using enum ScalarOp;

Value Number(double number) { return build::Number(kFloat32, number); }
Value Along(ScalarOp op, const Value& x, int axis) {
  return Reduce(op, x, {axis < 0 ? axis + x.rank() : axis}, /*keep_axes=*/true);
}
Value Mean(const Value& x) {
  return Along(kAdd, x, -1) / static_cast<double>(x.dim(-1).constant());
}

Value Softmax(const Value& x, int axis = -1) {
  const Value powers = Map(kExp, x - Along(kMax, x, axis));
  return powers * (1.0 / Along(kAdd, powers, axis));
}

Value Guarded(const Value& x, double instead = 0) {
  return Select(build::Map(ScalarOp::kNotEqual, x, x), Number(instead), x);
}

int Count(const Graph& graph, const std::function<bool(const Value&)>& holds) {
  return static_cast<int>(absl::c_count_if(graph.nodes(), holds));
}
int Count(const Graph& graph, Opcode opcode) {
  return Count(graph, [&](const Value& x) { return x->opcode() == opcode; });
}
int Count(const Graph& graph, ScalarOp op) {
  return Count(graph, [&](const Value& x) { return match::IsMap(x, op); });
}

class RecognizeTest : public testing::Test {
 protected:
  Value Input(Shape shape) {
    inputs_.push_back({build::Parameter({kFloat32, std::move(shape)})});
    return inputs_.back().parameter;
  }

  // Also compares the first outputs, with a growing share of special values in each input in turn.
  Graph Recognized(const std::vector<Value>& values) {
    std::vector<Graph::Output> outputs;
    outputs.reserve(values.size());
    for (const Value& value : values) outputs.push_back({value});
    const Graph before(inputs_, outputs);
    Graph after = RecognizeComposites(before);
    EXPECT_EQ(Verify(after), absl::OkStatus());
    for (size_t special = 0; special < inputs_.size(); ++special) {
      for (const double share : {0.0, 0.05, 0.8}) Compare(before, after, special, share);
    }
    return after;
  }

  void Compare(const Graph& before, const Graph& after, size_t special, double share) {
    constexpr float kSpecials[] = {-INFINITY, -INFINITY, -INFINITY, -INFINITY,
                                   INFINITY,  NAN,       -0.0F};
    const std::vector<Binding> sizes = {
        {batch_.terms()[0].factors[0], 2},
        {keys_.terms()[0].factors[0], static_cast<int64_t>(random_() % 5)}};
    std::vector<std::vector<float>> data;
    std::vector<const void*> pointers;
    for (const Graph::Input& input : inputs_) {
      data.emplace_back(Evaluate(ElementCount(input.parameter.shape()), sizes));
      for (float& element : data.back()) {
        const bool is_special =
            pointers.size() == special && std::bernoulli_distribution(share)(random_);
        element = is_special ? kSpecials[random_() % std::size(kSpecials)]
                             : std::normal_distribution<float>()(random_);
      }
      pointers.push_back(data.back().data());
    }
    const BufferRef expected = Interpret(before, pointers, sizes).value()[0];
    const BufferRef actual = Interpret(after, pointers, sizes).value()[0];
    for (int64_t i = 0; i < Evaluate(ElementCount(before.outputs()[0].value.shape()), sizes); ++i) {
      const float want = reinterpret_cast<const float*>(expected->data())[i];
      const float got = reinterpret_cast<const float*>(actual->data())[i];
      ASSERT_TRUE(got == want || (std::isnan(got) && std::isnan(want)) ||
                  (std::isfinite(want) && std::abs(got - want) < 1e-5 * (1 + std::abs(want))))
          << got << " for " << want << " at " << i << " of\n"
          << after.ToString();
    }
  }

  const Dim batch_ = Dim::Symbol("batch", 0, 8);
  const Dim keys_ = Dim::Symbol("keys", 0, 8);
  std::vector<Graph::Input> inputs_;
  std::mt19937 random_;
};

class AttentionTest : public RecognizeTest {
 protected:
  Value Scores() const { return MatMul(q_, Transpose(k_)); }
  Value Attend(const Value& scores) const { return MatMul(Softmax(scores), v_); }

  // The attention must read the inputs themselves: no copy, scaled or repeated.
  void ExpectWhole(const Value& result) {
    const Graph graph = Recognized({result});
    EXPECT_EQ(Count(graph, Opcode::kMatMul) + Count(graph, kExp), 0) << graph.ToString();
    for (const Value& node : graph.nodes()) {
      if (node->opcode() != Opcode::kAttention) continue;
      for (Value operand : node->operands().first(3)) {
        if (operand->opcode() == Opcode::kReshape) operand = operand->operand(0);
        EXPECT_EQ(operand->opcode(), Opcode::kParameter) << graph.ToString();
      }
    }
  }
  void ExpectLeftAlone(const std::vector<Value>& results) {
    const Graph graph = Recognized(results);
    EXPECT_EQ(Count(graph, Opcode::kAttention), 0) << graph.ToString();
  }

  const Value q_ = Input({batch_, 4, 3, 2});
  const Value k_ = Input({batch_, 4, keys_, 2});
  const Value v_ = Input({batch_, 4, keys_, 5});
  const Value bias_ = Input({batch_, 1, 3, keys_});
  const Value hidden_ = Input({3, keys_}) < 0.0;
};

TEST_F(AttentionTest, TheScaleMayBeAnywhere) {
  ExpectWhole(Attend(Scores()));
  ExpectWhole(Attend(Scores() / 1.5));
  ExpectWhole(Attend(-0.5 * Scores() / 3.0));
  ExpectWhole(Attend(MatMul(q_ / 1.5, Transpose(k_))));
  ExpectWhole(Attend(MatMul(q_, Transpose(k_ * 0.3))));
  ExpectWhole(Attend(MatMul(q_ * 0.6, Transpose(k_) * 0.6) + bias_));
  ExpectWhole(Attend(Input({1, 1}) * Scores() + bias_));
}

TEST_F(AttentionTest, TheSoftmaxMayDivide) {
  const Value powers = Map(kExp, Scores() - Along(kMax, Scores(), -1));
  ExpectWhole(MatMul(powers / Along(kAdd, powers, -1), v_));
}

TEST_F(AttentionTest, MasksMayAddOrReplace) {
  for (const Value& scores : {
           bias_ + Scores() / 2.0,
           Scores() - bias_ + Input({keys_}),
           Select(hidden_, Number(-INFINITY), Scores() * 0.5),
           Select(hidden_, Scores(), Number(-1e9)),
           Select(hidden_, Number(-3.4e38), Scores() + bias_),
           Select(hidden_, Scores(), Number(-9)) + bias_,
           Select(bias_ < 0.0, Number(-INFINITY), Select(hidden_, Scores(), bias_)),
       }) {
    ExpectWhole(Attend(scores));
    ExpectWhole(MatMul(Guarded(Softmax(scores)), v_));
  }
}

TEST_F(AttentionTest, ReshapesAndTransposesMayComeBetween) {
  const auto merged = [&](const Value& x) { return Reshape(x, {batch_ * 4, x.dim(2), x.dim(3)}); };
  const auto split = [&](const Value& x) { return Reshape(x, {batch_, 4, x.dim(1), x.dim(2)}); };
  ExpectWhole(Attend(MatMul(q_ * 0.5, split(Transpose(merged(k_))) * 0.5)));
  ExpectWhole(Attend(Transpose(MatMul(k_, Transpose(q_))) * 0.5));
  const Value scores = split(MatMul(merged(q_), Transpose(merged(k_)))) + bias_;
  ExpectWhole(MatMul(Softmax(merged(Select(hidden_, Number(-9), scores))), merged(v_)));
  const Value rows = Reshape(Scores() + bias_, {batch_ * 12, keys_});
  ExpectWhole(MatMul(Reshape(Softmax(rows), Scores().shape()), v_));
  ExpectWhole(Attend(split(merged(Scores()) + Input({batch_ * 4, 1, keys_}))));
}

TEST_F(AttentionTest, RepeatedHeadsBroadcastInstead) {
  const auto repeated = [&](const Shape& heads) {
    const Value copies = build::Broadcast(Input(heads), {batch_, 2, 2, keys_, 2});
    return Reshape(copies, {batch_, 4, keys_, 2});
  };
  const Value k = repeated({batch_, 2, 1, keys_, 2});
  const Value v = repeated({batch_, 2, 1, keys_, 2});
  const Value scores = MatMul(q_, Transpose(k) * 0.5);
  ExpectWhole(MatMul(Softmax(scores + bias_), v));
  ExpectWhole(MatMul(Softmax(Select(hidden_, Number(-9), scores + Input({4, 1, keys_}))), v));
  ExpectWhole(build::Attention(q_, k, v, Number(0.5), bias_));
  // Heads in the order 0, 1, 0, 1 are no groups.
  const Value tiled = repeated({batch_, 1, 2, keys_, 2});
  EXPECT_EQ(Count(Recognized({MatMul(Softmax(scores), tiled)}), Opcode::kBroadcast), 2);
}

TEST_F(AttentionTest, ScoresOrWeightsThatOthersNeedStay) {
  ExpectLeftAlone({Attend(Scores()), Scores()});
  ExpectLeftAlone({Attend(Scores()), Softmax(Scores())});
  ExpectLeftAlone({Attend(Scores()), Along(kMax, Scores(), -1)});
  ExpectLeftAlone({Attend(Scores()), MatMul(Softmax(Scores()), k_)});
  ExpectLeftAlone({Attend(Select(Scores() < 0.0, Number(-9), Scores()))});
  ExpectLeftAlone({Attend(Scores() + Scores())});
  ExpectLeftAlone({MatMul(Softmax(Scores()), Input({2, batch_, 4, keys_, 5}))});
}

TEST_F(AttentionTest, NearMissesStay) {
  const Value powers = Map(kExp, Scores());
  ExpectLeftAlone({MatMul(powers / Along(kAdd, powers, -1), v_)});
  ExpectLeftAlone({MatMul(Softmax(Scores(), -2), v_)});
  ExpectLeftAlone({MatMul(Guarded(Softmax(Scores()), 1), v_)});
  ExpectLeftAlone({MatMul(Softmax(Scores()) * bias_, v_)});
  ExpectLeftAlone({Attend((Scores() + bias_) * 0.5)});
  ExpectLeftAlone({Attend(Scores() * bias_)});
  ExpectLeftAlone({Attend(bias_ - Scores())});
  ExpectLeftAlone({Attend(Scores() / Input({}))});
  ExpectLeftAlone({Attend(Map(kTanh, Scores()))});
  ExpectLeftAlone({Attend(Cast(Cast(Scores(), kFloat16), kFloat32))});
}

TEST_F(RecognizeTest, NormsDivideOnceARow) {
  const Value x = Input({batch_, 6});
  const Value centered = x - Mean(x);
  const Value variance = Mean(Map(kPow, x - Mean(x), Number(2)));
  for (const Value& norm : {
           centered / Map(kSqrt, variance + 1e-5) * Input({6}),
           centered / Map(kPow, 1e-5 + variance, Number(0.5)),
           x * Map(kPow, Mean(x * x) + 1e-6, Number(-0.5)),
           x / Map(kSqrt, Along(kAdd, x * x, -1) * 0.25),
       }) {
    const Graph graph = Recognized({norm});
    const auto divides_all = [&](const Value& y) {
      return match::IsMap(y, kDiv) && y.shape() == x.shape();
    };
    EXPECT_EQ(Count(graph, divides_all) + Count(graph, kPow), 0) << graph.ToString();
  }
  // Of -inf, the power is 0 and the root NaN.
  EXPECT_EQ(Count(Recognized({Map(kPow, Mean(x), Number(-0.5))}), kPow), 1);
  EXPECT_EQ(Count(Recognized({Map(kPow, Mean(x * x) * -1.0, Number(-0.5))}), kPow), 1);
}

TEST_F(RecognizeTest, GeluNeedsNoPowerOrTanh) {
  const Value x = Input({batch_, 40}) * 3.0 + Input({40});
  const auto gelu = [&](const Value& inner) { return 0.5 * x * (1.0 + Map(kTanh, inner)); };
  for (const Value& inner : {
           0.7978845608 * (x + 0.044715 * Map(kPow, x, Number(3))),
           x * 0.79788 * (1.0 + 0.044715 * x * x),
           (x * x * x * 0.044715 + x) * 0.7979,
       }) {
    const Graph graph = Recognized({gelu(inner)});
    EXPECT_EQ(Count(graph, kTanh) + Count(graph, kPow), 0) << graph.ToString();
  }
  for (const Value& inner : {
           0.79788 * (x + 0.05 * x * x * x),
           0.79788 * (x + 0.044715 * x * x),
           0.79788 * (x + 0.044715 * x * x * Input({40})),
           0.79788 * (x * 2.0 + x * -1.0 + 0.044715 * x * x * x),
       }) {
    EXPECT_EQ(Count(Recognized({gelu(inner)}), kTanh), 1);
  }
}

TEST_F(RecognizeTest, GeluNeedsNoDivision) {
  const Value x = Input({batch_, 40});
  const auto gelu = [&](const Value& y, double root) {
    return y * (Map(kErf, y / root) + 1.0) * 0.5;
  };
  EXPECT_EQ(Count(Recognized({gelu(x, std::sqrt(2))}), kDiv), 0);
  EXPECT_EQ(Count(Recognized({gelu(x, 1.5)}), kDiv), 1);
  EXPECT_EQ(Count(Recognized({Cast(gelu(Cast(x, kFloat16), std::sqrt(2)), kFloat32)}), kDiv), 1);
}

}  // namespace
}  // namespace rondel
