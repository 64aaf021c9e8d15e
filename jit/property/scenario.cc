#include "jit/property/scenario.h"

#include <map>
#include <numeric>
#include <random>

#include "c_api/rondel.h"
#include "gtest/gtest.h"

namespace rondel::property {
namespace {

using Sizes = std::vector<int64_t>;
using Tensors = std::vector<rd_tensor>;
using Words = std::vector<rd_value>;

constexpr int64_t kColumns = 3;
constexpr rd_value kNone = {RD_VALUE_NONE, {0}};
constexpr rd_value kSlice = {RD_VALUE_SLICE, {0}};

rd_value T(rd_tensor tensor) { return {RD_VALUE_TENSOR, {tensor}}; }
rd_value Int(int64_t number) { return {RD_VALUE_INT, {number}}; }
rd_value List(int64_t count) { return {RD_VALUE_LIST, {count}}; }

class Dice {
 public:
  explicit Dice(uint64_t seed) : random_(seed) {}

  int64_t Below(size_t limit) { return static_cast<int64_t>(random_() % limit); }
  bool OneIn(size_t count) { return Below(count) == 0; }
  rd_tensor From(const Tensors& tensors) { return tensors[Below(tensors.size())]; }

 private:
  std::mt19937_64 random_;
};

// What the body reads besides tensors.
struct Host {
  friend auto operator<=>(const Host&, const Host&) = default;

  int64_t number = 2;
  int64_t offset = 0;
  bool flag = false;
};

class Scenario {
 public:
  Scenario(uint64_t seed, Calling calling) : seed_(seed), calling_(calling), dice_(seed) {}
  Scenario(const Scenario&) = delete;
  Scenario& operator=(const Scenario&) = delete;

  ~Scenario() {
    for (const auto& [host, replay] : replays_) rd_release(replay);
    rd_release(jit_);
    rd_release(scope_);
  }

  Observations Run() {
    rd_manual_seed(scope_, seed_);
    for (int64_t i = dice_.Below(3); i > 0; --i) captured_.push_back(Fresh(rows_));
    const int64_t argument_count = 1 + dice_.Below(3);
    // Calm callers repeat themselves, and so reach the paths that skip work.
    const size_t calm = dice_.OneIn(2) ? 12 : 3;
    for (int call = 0; call < 8; ++call) {
      if (dice_.OneIn(calm)) ChangeSomething();
      Tensors arguments;
      while (std::ssize(arguments) < argument_count)
        arguments.push_back(NextArgument(arguments, calm));
      results_ = Call(arguments);
      world_.insert(world_.end(), results_.begin(), results_.end());
      if (dice_.OneIn(3)) Observe(dice_.From(world_));
    }
    for (const rd_tensor tensor : world_) Observe(tensor);
    Observe(Draw());
    rd_error error;
    EXPECT_EQ(rd_scope_take_error(scope_, &error), RD_OK) << error.message;
    rd_jit_get_stat(jit_, RD_JIT_REPLAYS, &seen_.replays, nullptr);
    return seen_;
  }

 private:
  rd_tensor Apply(const char* op, const Words& words) const {
    return rd_apply(scope_, rd_op_find(op), words.data(), std::ssize(words));
  }

  Sizes SizesOf(rd_tensor tensor) const {
    rd_spec spec = {};
    rd_tensor_spec(scope_, tensor, &spec);
    Sizes sizes(spec.shape, spec.shape + spec.rank);
    for (int64_t& size : sizes) {
      if (size < RD_MIN_LITERAL_DIM) rd_dim_value(scope_, size, &size);
    }
    return sizes;
  }

  std::vector<int32_t> Elements(rd_tensor tensor) const {
    const Sizes sizes = SizesOf(tensor);
    std::vector<int32_t> elements(
        std::reduce(sizes.begin(), sizes.end(), int64_t{1}, std::multiplies()));
    rd_tensor_read(scope_, tensor, elements.data(), std::ssize(elements) * 4);
    return elements;
  }

  void Observe(rd_tensor tensor) {
    rd_spec spec = {};
    rd_tensor_spec(scope_, tensor, &spec);
    std::vector<int64_t>& seen = seen_.tensors.emplace_back(spec.shape, spec.shape + spec.rank);
    for (const int32_t element : Elements(tensor)) seen.push_back(element);
  }

  rd_tensor Literal(Dice& dice, int64_t rows) const {
    std::vector<int32_t> elements(rows * kColumns);
    for (int32_t& element : elements) element = static_cast<int32_t>(dice.Below(1000));
    const rd_array array = {
        {RD_INT32, 0, 2, {rows, kColumns}}, elements.data(), std::ssize(elements) * 4};
    return rd_tensor_from_array(scope_, &array);
  }

  rd_tensor Fresh(int64_t rows) { return world_.emplace_back(Literal(dice_, rows)); }
  rd_tensor Draw() const {
    return Apply("randint", {Int(0), Int(1000), List(1), Int(kColumns), Int(RD_INT32)});
  }
  rd_tensor Rows(rd_tensor x, int64_t begin, int64_t end) const {
    return Apply("getitem", {T(x), List(1), kSlice, Int(begin), Int(end), kNone});
  }

  void ChangeSomething() {
    const rd_tensor tensor = world_.empty() ? Fresh(rows_) : dice_.From(world_);
    switch (dice_.Below(7)) {
      case 0:
        host_.number = dice_.Below(5) - 1;
        break;
      case 1:
        host_.offset = dice_.Below(3);
        break;
      case 2:
        host_.flag = !host_.flag;
        break;
      case 3:
        rows_ = 1 + dice_.Below(5);
        break;
      case 4:
        if (!captured_.empty()) captured_[dice_.Below(captured_.size())] = Fresh(rows_);
        break;
      default:
        Apply("assign", {T(tensor), T(Apply("add", {T(tensor), Int(7)}))});
        if (dice_.OneIn(2)) Apply("realize", {T(tensor)});
    }
  }

  rd_tensor NextArgument(const Tensors& earlier, size_t calm) {
    const auto if_it_fits = [&](const Tensors& choices) {
      const rd_tensor chosen = choices.empty() ? 0 : dice_.From(choices);
      return chosen != 0 && SizesOf(chosen) == Sizes{rows_, kColumns} ? chosen : Fresh(rows_);
    };
    if (!dice_.OneIn(calm / 2 + 1)) return dice_.OneIn(2) ? Fresh(rows_) : if_it_fits(results_);
    const int64_t start = dice_.Below(3);
    switch (dice_.Below(6)) {
      case 0:
        return if_it_fits(earlier);
      case 1:
        return if_it_fits(captured_);
      case 2:
        return Rows(Fresh(rows_ + 2), start, start + rows_);
      case 3:
        return Apply("flip", {T(if_it_fits(earlier))});
      case 4:
        return Apply("clone", {T(if_it_fits(earlier))});
      default:
        return world_.emplace_back(Apply("multiply", {T(if_it_fits(world_)), Int(3)}));
    }
  }

  // One random statement. It throws the same dice whatever the shapes are.
  rd_tensor Statement(Dice& dice, const Tensors& pool, bool has_effects) {
    const rd_tensor x = dice.From(pool);
    const Sizes sizes = SizesOf(x);
    const size_t start = dice.Below(pool.size());
    rd_tensor y = x;
    for (size_t i = 0; i < pool.size(); ++i) {
      if (SizesOf(pool[(start + i) % pool.size()]) == sizes) y = pool[(start + i) % pool.size()];
    }
    const bool has_rows = sizes.size() == 2 && sizes[1] == kColumns;
    const int64_t row = sizes.empty() || sizes[0] == 0 ? -1 : host_.offset % sizes[0];
    Dice literal_dice(seed_);
    switch (dice.Below(has_effects ? 20 : 12)) {
      case 0:
        return Apply("add", {T(x), T(sizes == Sizes{1, kColumns} ? Literal(literal_dice, 4) : y)});
      case 1:
        return Apply(host_.flag ? "multiply" : "subtract", {T(x), T(y)});
      case 2:
        return Apply("multiply", {T(x), Int(host_.number)});
      case 3:
        return sizes.empty() ? x : Rows(x, host_.offset, host_.offset + 2);
      case 4:
        return row < 0 ? x : Apply("getitem", {T(x), List(1), Int(row)});
      case 5:
        return Apply("flip", {T(x)});
      case 6:
        return sizes.size() == 2 ? Apply("matrix_transpose", {T(x)}) : x;
      case 7:
        return Apply("clone", {T(x)});
      case 8:
        return sizes.empty() ? x : Apply("sum", {T(x), Int(0), Int(RD_INT32)});
      case 9:
        return sizes.empty() ? x : Apply("concat", {List(2), T(Rows(x, 1, 99)), T(Rows(y, 0, 1))});
      case 10:
        return Apply("full_like", {T(x), Int(host_.number)});
      case 11:
        Apply("realize", {T(x)});
        return x;
      case 12:
      case 13:
        Apply("assign", {T(x), T(Apply("add", {T(x), T(y)}))});
        return x;
      case 14:
        Apply("assign", {T(x), T(y)});
        return y;
      case 15:
        if (row >= 0) Apply("setitem", {T(x), List(1), Int(row), Int(host_.number)});
        return x;
      case 16:
        return has_rows ? Apply("add", {T(x), T(Draw())}) : Draw();
      case 17:
        return Literal(literal_dice, 4);
      case 18:
        if (seed_ % 4 == 0) rd_manual_seed(scope_, host_.number);
        return Draw();
      default: {
        const std::vector<int32_t> elements = seed_ % 3 == 0 ? Elements(x) : std::vector<int32_t>();
        return Apply("add", {T(x), Int(elements.empty() ? 1 : elements[0] % 2)});
      }
    }
  }

  Tensors Body(Tensors pool) {
    Dice dice(~seed_);
    pool.insert(pool.end(), captured_.begin(), captured_.end());
    const bool has_effects = !dice.OneIn(3);
    for (int64_t i = dice.Below(10); i > 0; --i) pool.push_back(Statement(dice, pool, has_effects));
    Tensors results = {pool.back()};
    for (int64_t i = dice.Below(3); i > 0; --i) results.push_back(dice.From(pool));
    return results;
  }

  Tensors Call(Tensors arguments) {
    if (calling_ == Calling::kPlain) return Body(arguments);
    if (calling_ == Calling::kJitWithGuards) return CallWithGuards(arguments);
    rd_jit_begin(scope_, jit_, arguments.data(), std::ssize(arguments));
    for (rd_tensor& argument : arguments) {
      if (calling_ == Calling::kJitWithDynamicAxes)
        argument = rd_jit_dynamic_axis(scope_, argument, 0, "rows");
    }
    const Tensors results = Body(arguments);
    rd_jit_end(scope_, results.data(), std::ssize(results));
    return results;
  }

  Tensors CallWithGuards(const Tensors& arguments) {
    Tensors reached = arguments;
    reached.insert(reached.end(), captured_.begin(), captured_.end());
    rd_replay& replay = replays_[host_];
    int64_t replayed = 0;
    if (replay != 0)
      rd_jit_replay(scope_, jit_, replay, reached.data(), std::ssize(reached), &replayed);
    Tensors results;
    if (replayed != 0) {
      ++seen_.skipped_bodies;
      for (int64_t i = 0; i < rd_result_count(scope_); ++i) results.push_back(rd_result(scope_, i));
      return results;
    }
    rd_release(replay);
    rd_jit_begin(scope_, jit_, arguments.data(), std::ssize(arguments));
    results = Body(arguments);
    rd_jit_end_for_replay(scope_, results.data(), std::ssize(results), reached.data(),
                          std::ssize(reached), &replay);
    return results;
  }

  const uint64_t seed_;
  const Calling calling_;
  const rd_scope scope_ = rd_scope_create(0);
  const rd_jit jit_ = rd_jit_create(nullptr, nullptr);
  Dice dice_;
  Host host_;
  int64_t rows_ = 4;
  Tensors captured_;
  Tensors results_;
  // Every tensor that the caller has had.
  Tensors world_;
  std::map<Host, rd_replay> replays_;
  Observations seen_;
};

}  // namespace

Observations RunScenario(uint64_t seed, Calling calling) { return Scenario(seed, calling).Run(); }

}  // namespace rondel::property
