#include "jit/schedule/roots.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "jit/graph/devices.h"
#include "jit/graph/widening.h"
#include "jit/schedule/hoist.h"

namespace rondel {
namespace {

constexpr int kMaxInlinedNodes = 256;
constexpr int kMaxInlinedDepth = 128;
// Each reshape that regroups axes may nest one more division in every index.
constexpr int kMaxInlinedRegroupings = 4;

bool NeedsOwnLoops(Opcode opcode) { return opcode == Opcode::kCheck || opcode >= Opcode::kScatter; }

Dim CountOf(const Node& node) { return ElementCount(node.type().shape); }

bool Regroups(const Node& node) {
  if (node.opcode() != Opcode::kReshape) return false;
  Shape from = node.operand(0).shape();
  Shape to = node.type().shape;
  std::erase(from, 1);
  std::erase(to, 1);
  return from != to;
}

// Whether the node reads some element of its operand more than once.
bool Repeats(const Node& node, int i) {
  const Node& operand = *node.operand(i).node();
  switch (node.opcode()) {
    case Opcode::kMap:
    case Opcode::kBroadcast:
      return CountOf(operand) != CountOf(node);
    case Opcode::kGather: {
      if (i == 1) return CountOf(operand) != CountOf(node);
      // Converting a whole table would cost more than converting the rows that are picked.
      if (operand.opcode() == Opcode::kMap && operand.operation().scalar_op == ScalarOp::kCast)
        return false;
      return !ProvablyLessEqual(CountOf(node), CountOf(operand));
    }
    case Opcode::kSegmentReduce:
      return i > 0;
    case Opcode::kAttention:
      // The bias costs little beside the sum that it is added to, and may be vast.
      return i < 3;
    case Opcode::kWindow:
    case Opcode::kMergeRuns:
    case Opcode::kPackedMatMul:
    case Opcode::kTiledMatMul:
    case Opcode::kWinogradConv:
      return true;
    default:
      return false;
  }
}

// What a node's users ask of it.
struct Demand {
  static constexpr int kNoSite = -1;

  // Users at one site read it at the same index of the same kernel, so they can share its formula.
  int site = kNoSite;
  int owner = 0;
  bool is_shared = false;
  bool is_repeated = false;
  bool needs_buffer = false;
  bool from_prepare = false;
  bool from_run = false;
  // Through views, some user slides a window over it; some user is a product.
  bool from_window = false;
  bool from_product = false;
  int depth = 0;
  int regroupings = 0;
};

class RootChooser {
 public:
  explicit RootChooser(const Graph& graph)
      : graph_(graph),
        devices_(DevicesOf(graph)),
        hoisting_(FindHoistable(graph)),
        demands_(graph.size()),
        inlined_count_(graph.size()),
        roots_{std::vector<kernel::Residence>(graph.size()), std::vector<bool>(graph.size())} {}

  Roots Run() && {
    for (const Graph::Input& input : graph_.inputs())
      demands_[input.parameter->id].needs_buffer = true;
    for (const Graph::Output& output : graph_.outputs()) {
      demands_[output.value->id].needs_buffer = true;
      if (output.replaces >= 0) roots_.residences[output.replaces].may_be_overwritten = true;
    }
    for (int id = graph_.size() - 1; id >= 0; --id) Visit(*graph_.nodes()[id].node());
    for (const Value& value : graph_.nodes()) {
      if (value->opcode() == Opcode::kScatter) SeparateFromBase(*value.node());
    }
    return std::move(roots_);
  }

 private:
  // Whether repeating it costs less than storing it. A GPU waits on memory, which widening doubles.
  bool IsFree(const Node& node) const {
    if (IsView(node.opcode())) return true;
    if (IsGpu(devices_[node.id])) return IsWidening(node);
    // A product's innermost loop has no time to spare for testing the edges.
    const Demand& demand = demands_[node.id];
    return node.opcode() == Opcode::kPad && demand.from_window && !demand.from_product;
  }

  bool MustBeRoot(const Node& node, const Demand& demand) const {
    if (demand.needs_buffer || NeedsOwnLoops(node.opcode())) return true;
    if (IsSource(node.opcode())) return false;
    if (demand.depth > kMaxInlinedDepth || demand.regroupings > kMaxInlinedRegroupings) return true;
    if (IsFree(node)) return false;
    // A single element is computed outside its user's loops anyway.
    return demand.is_shared || (demand.is_repeated && CountOf(node) != 1) ||
           inlined_count_[demand.owner] > kMaxInlinedNodes ||
           (demand.from_run && hoisting_[node.id] == Hoisting::kWorthwhile);
  }

  void Visit(const Node& node) {
    Demand demand = demands_[node.id];
    if (MustBeRoot(node, demand)) {
      const bool prepared = demand.from_prepare || hoisting_[node.id] == Hoisting::kWorthwhile;
      roots_.residences[node.id].is_root = true;
      roots_.residences[node.id].is_stored = demand.needs_buffer;
      roots_.is_prepared[node.id] = prepared;
      demand = {
          .site = next_site_++, .owner = node.id, .from_prepare = prepared, .from_run = !prepared};
    }
    ++inlined_count_[demand.owner];
    for (int i = 0; i < std::ssize(node.operands()); ++i) PassOn(node, i, demand);
  }

  void PassOn(const Node& user, int i, const Demand& demand) {
    const Node& node = *user.operand(i).node();
    const Opcode opcode = user.opcode();
    const bool repeats = Repeats(user, i);
    const bool same_site =
        (opcode == Opcode::kMap || opcode == Opcode::kCheck) && (!repeats || CountOf(node) == 1);
    const int site = same_site ? demand.site : next_site_++;

    Demand& asked = demands_[node.id];
    asked.is_shared |= demand.is_shared || (asked.site != Demand::kNoSite && asked.site != site);
    asked.is_repeated |= repeats || (demand.is_repeated && IsFree(user));
    asked.needs_buffer |= (opcode == Opcode::kScatter && i == 0) ||
                          (opcode == Opcode::kPackedMatMul && i == 1) ||
                          (opcode == Opcode::kWinogradConv && i != 1) ||
                          opcode >= Opcode::kTransfer || opcode == Opcode::kMergeRuns;
    asked.from_prepare |= demand.from_prepare;
    asked.from_run |= demand.from_run;
    asked.from_window |= opcode == Opcode::kWindow || (IsView(opcode) && demand.from_window);
    asked.from_product |= kernel::IsProduct(opcode) || (IsView(opcode) && demand.from_product);
    asked.site = site;
    asked.owner = demand.owner;
    asked.depth = std::max(asked.depth, demand.depth + 1);
    asked.regroupings = std::max(asked.regroupings, demand.regroupings + (Regroups(user) ? 1 : 0));
  }

  bool Reaches(const Node& from, const Node& root, absl::flat_hash_set<int>& seen) const {
    if (roots_.residences[from.id].is_root || !seen.insert(from.id).second) return &from == &root;
    return absl::c_any_of(from.operands(),
                          [&](const Value& x) { return Reaches(*x.node(), root, seen); });
  }

  // A scatter can only change its base in place if it does not read it too.
  void SeparateFromBase(const Node& scatter) {
    const Node& base = *scatter.operand(0).node();
    if (roots_.is_prepared[base.id]) return;
    for (const Value& operand : scatter.operands().subspan(1)) {
      absl::flat_hash_set<int> seen;
      if (Reaches(*operand.node(), base, seen)) roots_.residences[operand->id].is_root = true;
    }
  }

  const Graph& graph_;
  const std::vector<Device> devices_;
  const std::vector<Hoisting> hoisting_;
  std::vector<Demand> demands_;
  std::vector<int> inlined_count_;
  Roots roots_;
  int next_site_ = 0;
};

}  // namespace

Roots ChooseRoots(const Graph& graph) { return RootChooser(graph).Run(); }

}  // namespace rondel
