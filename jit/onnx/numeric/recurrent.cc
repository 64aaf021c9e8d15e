// RNN, GRU and LSTM. The inputs of all steps go through their weights in one product, and a loop
// runs the rest, so neither the graph nor the code grows with the length.

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "jit/onnx/numeric/activations.h"
#include "jit/onnx/numeric/checks.h"
#include "jit/onnx/numeric/formulas.h"
#include "jit/onnx/numeric/operators.h"
#include "jit/ops/indices.h"
#include "jit/ops/shapes.h"
#include "runtime/errors.h"

namespace rondel::onnx {
namespace {

using build::MatMul;
using build::Select;
using ops::FromDim;

enum Input { kX, kW, kR, kB, kLengths, kInitialH, kInitialC, kPeepholes };
enum class Direction { kForward, kReverse, kBoth };

// One step of one direction.
struct Step {
  // Some gates' columns, of `input`, `weights` or `extra`.
  Value Gates(const Value& x, int first, int count = 1) const {
    return build::SliceAxis(x, x.rank() - 1, hidden * first, hidden * count);
  }
  Value Activate(int which, const Value& x) const {
    return activations[which](clip ? Clamp(x, -*clip, *clip) : x);
  }

  Dim hidden;
  absl::Span<const Activation> activations;
  std::optional<double> clip;
  // The cell's own attribute.
  bool option;
  // [batch, gates * hidden]: what the input and the biases contribute.
  Value input;
  // [hidden, gates * hidden]
  Value weights;
  // An LSTM's peepholes, or the bias that a GRU resets. It may be null.
  Value extra;
};

// The state is h, and for an LSTM also c.
using State = std::vector<Value>;

State PlainCell(const Step& step, absl::Span<const Value> state) {
  return {step.Activate(0, step.input + MatMul(state[0], step.weights))};
}

State GruCell(const Step& step, absl::Span<const Value> state) {
  const Value& h = state[0];
  const bool resets_last = step.option;
  const Value product = MatMul(h, resets_last ? step.weights : step.Gates(step.weights, 0, 2));
  const Value update = step.Activate(0, step.Gates(step.input, 0) + step.Gates(product, 0));
  const Value reset = step.Activate(0, step.Gates(step.input, 1) + step.Gates(product, 1));
  Value recalled;
  if (resets_last) {
    recalled = reset * (step.extra ? step.Gates(product, 2) + step.extra : step.Gates(product, 2));
  } else {
    recalled = MatMul(reset * h, step.Gates(step.weights, 2));
  }
  return {(1.0 - update) * step.Activate(1, step.Gates(step.input, 2) + recalled) + update * h};
}

State LstmCell(const Step& step, absl::Span<const Value> state) {
  const Value sums = step.input + MatMul(state[0], step.weights);
  const auto gate = [&](int which, const Value& c) {
    const Value sum = step.Gates(sums, which);
    return step.Activate(0, step.extra ? sum + step.Gates(step.extra, which) * c : sum);
  };
  const Value admit = gate(0, state[1]);
  const Value keep = step.option ? 1.0 - admit : gate(2, state[1]);
  const Value c = keep * state[1] + admit * step.Activate(1, step.Gates(sums, 3));
  return {gate(1, c) * step.activations[2](c), c};
}

struct Cell {
  State (*advance)(const Step&, absl::Span<const Value>);
  int gates;
  int state_count;
  std::vector<std::string> activations;
  bool option = false;
  // The last gate's recurrent bias goes to the cell, and not into its input.
  bool holds_bias_back = false;
};

class Layer {
 public:
  Layer(NodeContext& n, Cell cell) : n_(n), cell_(std::move(cell)) {}

  Outputs Run() {
    RD_RETURN_IF_ERROR(ReadAttributes());
    RD_RETURN_IF_ERROR(ReadInputs());
    // The sequence of h, then the last state.
    std::vector<std::vector<Value>> pieces(1 + cell_.state_count);
    for (int side = 0; side < sides_; ++side) {
      const std::vector<Value> results = RunSide(side);
      pieces[0].push_back(build::Unsqueeze(results.back(), 1));
      for (int i = 0; i < cell_.state_count; ++i) {
        pieces[1 + i].push_back(build::Unsqueeze(results[i], 0));
      }
    }
    Values outputs;
    for (const std::vector<Value>& sides : pieces) {
      const int rank = sides[0].rank();
      const Value joined = build::Cast(build::Concat(sides, rank - 3), n_.input(kX).dtype());
      outputs.push_back(batch_first_ ? build::MoveAxis(joined, rank - 2, 0) : joined);
    }
    return outputs;
  }

 private:
  absl::Status ReadAttributes() {
    RD_ASSIGN_OR_RETURN(
        direction_, Choice<Direction>(n_, "direction", {"forward", "reverse", "bidirectional"}));
    sides_ = direction_ == Direction::kBoth ? 2 : 1;
    batch_first_ = n_.Flag("layout");
    clip_ = n_.Float("clip");
    if (clip_ && !(*clip_ > 0)) return ValueError("clip must be positive, not ", *clip_);
    RD_ASSIGN_OR_RETURN(
        activations_,
        ReadActivations(n_, sides_ == 2 ? ops::Joined(cell_.activations, cell_.activations)
                                        : cell_.activations));
    return absl::OkStatus();
  }

  absl::Status ReadInputs() {
    RD_RETURN_IF_ERROR(ExpectFloat("X", n_.input(kX)));
    RD_RETURN_IF_ERROR(ExpectOneType(n_, {kX, kW, kR, kB, kInitialH, kInitialC, kPeepholes}));
    RD_RETURN_IF_ERROR(ExpectRank("X", n_.input(kX), 3));
    RD_RETURN_IF_ERROR(ExpectRank("R", n_.input(kR), 3));
    x_ = build::Widen(batch_first_ ? build::MoveAxis(n_.input(kX), 0, 1) : n_.input(kX));
    const std::optional<int64_t> stated = n_.Int("hidden_size");
    hidden_ = stated ? *stated : n_.input(kR).dim(2);
    const Dim& batch = x_.dim(1);
    const Dim width = hidden_ * cell_.gates;
    const Shape state =
        batch_first_ ? Shape{batch, sides_, hidden_} : Shape{sides_, batch, hidden_};
    const struct {
      Input index;
      const char* name;
      Shape shape;
    } expected[] = {{kW, "W", {sides_, width, x_.dim(2)}},   {kR, "R", {sides_, width, hidden_}},
                    {kB, "B", {sides_, 2 * width}},          {kLengths, "sequence_lens", {batch}},
                    {kInitialH, "initial_h", state},         {kInitialC, "initial_c", state},
                    {kPeepholes, "P", {sides_, 3 * hidden_}}};
    for (const auto& [index, name, shape] : expected) {
      if (n_.has_input(index)) RD_RETURN_IF_ERROR(ExpectShape(n_, name, n_.input(index), shape));
    }
    if (cell_.state_count == 1 && (n_.has_input(kInitialC) || n_.has_input(kPeepholes))) {
      return ValueError("it takes at most 6 inputs");
    }
    if (n_.has_input(kLengths)) {
      RD_ASSIGN_OR_RETURN(lengths_, ops::CheckedIndices(n_.context(), n_.input(kLengths),
                                                        x_.dim(0) + 1, ops::Negatives::kRefuse));
    }
    return absl::OkStatus();
  }

  Value OfSide(int index, int side, int axis = 0) const {
    return n_.has_input(index) ? build::Widen(Pick(n_.input(index), axis, side)) : Value();
  }

  // Gives the last state, and then the sequence of h.
  std::vector<Value> RunSide(int side) const {
    const Dim width = hidden_ * cell_.gates;
    Value inputs = MatMul(x_, build::Transpose(OfSide(kW, side)));
    Value extra = OfSide(kPeepholes, side);
    if (const Value biases = OfSide(kB, side)) {
      const Dim merged = cell_.holds_bias_back ? width - hidden_ : width;
      inputs = inputs + (build::SliceAxis(biases, 0, 0, width) +
                         WithLength(build::SliceAxis(biases, 0, width, merged), 0, width));
      if (cell_.holds_bias_back) extra = build::SliceAxis(biases, 0, width + merged, hidden_);
    }
    std::vector<Value> fixed = {inputs, build::Transpose(OfSide(kR, side))};
    if (extra) fixed.push_back(extra);
    if (lengths_) fixed.push_back(build::Unsqueeze(lengths_, 1));

    const Shape shape = {x_.dim(1), hidden_};
    std::vector<Value> first;
    for (int i = 0; i < cell_.state_count; ++i) {
      const Value given = OfSide(kInitialH + i, side, batch_first_ ? 1 : 0);
      first.push_back(given ? given : build::Number(x_.dtype(), 0, shape));
    }
    // The sequence is left empty unless it is wanted.
    const bool collects = n_.wants_output(0);
    const Value sequence = build::Number(x_.dtype(), 0, ops::Joined({x_.dim(0)}, shape));
    if (collects) first.push_back(sequence);

    const bool backward = side == 1 || direction_ == Direction::kReverse;
    const size_t count = cell_.activations.size();
    const auto body = [&](const Value& trip, absl::Span<const Value> state,
                          absl::Span<const Value> given) {
      const Value time = backward ? FromDim(x_.dim(0) - 1) - trip : trip;
      const Step step = {hidden_,
                         absl::MakeSpan(activations_).subspan(side * count, count),
                         clip_,
                         cell_.option,
                         build::Gather(given[0], time, 0),
                         given[1],
                         extra ? given[2] : Value()};
      State next = cell_.advance(step, state);
      Value h = next[0];
      if (lengths_) {
        const Value is_running = time < given.back();
        for (size_t i = 0; i < next.size(); ++i) next[i] = Select(is_running, next[i], state[i]);
        h = Select(is_running, h, NumberLike(h, 0));
      }
      if (collects) {
        const Value positions = time * FromDim(ElementCount(shape)) + build::Iota(shape);
        next.push_back(build::Scatter(state.back(), positions, h, /*unique=*/true));
      }
      return next;
    };
    std::vector<Value> last =
        x_.dim(0) == 0 ? first : Repeat(FromDim(x_.dim(0)), first, fixed, body);
    if (!collects) last.push_back(sequence);
    return last;
  }

  NodeContext& n_;
  const Cell cell_;
  Direction direction_ = Direction::kForward;
  int sides_ = 1;
  bool batch_first_ = false;
  std::optional<double> clip_;
  std::vector<Activation> activations_;
  // [time, batch, features]
  Value x_;
  Dim hidden_;
  Value lengths_;
};

Outputs Rnn(NodeContext& n) { return Layer(n, {PlainCell, 1, 1, {"Tanh"}}).Run(); }

Outputs Gru(NodeContext& n) {
  const bool resets_last = n.Flag("linear_before_reset");
  return Layer(n, {GruCell, 3, 1, {"Sigmoid", "Tanh"}, resets_last, resets_last}).Run();
}

Outputs Lstm(NodeContext& n) {
  return Layer(n, {LstmCell, 4, 2, {"Sigmoid", "Tanh", "Tanh"}, n.Flag("input_forget")}).Run();
}

constexpr Operator kOperators[] = {
    {"GRU", 7, 3, Gru},
    {"LSTM", 7, 3, Lstm},
    {"RNN", 7, 3, Rnn},
};

}  // namespace

absl::Span<const Operator> RecurrentOperators() { return kOperators; }

}  // namespace rondel::onnx
