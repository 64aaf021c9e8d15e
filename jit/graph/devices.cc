#include "jit/graph/devices.h"

#include <bitset>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "jit/graph/build.h"
#include "jit/graph/regions.h"
#include "jit/graph/user_kernel.h"

namespace rondel {
namespace {

using DeviceSet = std::bitset<kDeviceCount>;

DeviceSet Only(Device device) { return DeviceSet().set(static_cast<int>(device)); }

std::vector<DeviceSet> WhereWanted(const Graph& graph) {
  std::vector<DeviceSet> wanted(graph.size());
  for (const Graph::Input& input : graph.inputs()) wanted[input.parameter->id] = Only(input.device);
  for (const Graph::Output& output : graph.outputs())
    wanted[output.value->id] |= Only(output.device);
  for (int id = graph.size() - 1; id >= 0; --id) {
    const Node& node = *graph.nodes()[id].node();
    if (const std::optional<Device> fixed = FixedDevice(node)) wanted[id] |= Only(*fixed);
    const bool follows_users = node.opcode() < Opcode::kTransfer;
    for (int i = 0; i < std::ssize(node.operands()); ++i) {
      wanted[node.operand(i)->id] |=
          follows_users ? wanted[id] : Only(DeviceOfOperand(node, i, {}));
    }
  }
  return wanted;
}

// For a user on a CPU.
Value ComputedOn(Device gpu, const Value& value) {
  const bool is_given = value->opcode() == Opcode::kParameter || value->opcode() == Opcode::kResult;
  return is_given ? value : build::Transfer(value, gpu);
}

Graph MoveNodes(const Graph& graph, Device gpu);

Graph Copy(const Graph& graph) {
  return graph.Rewrite([](const Node& node, absl::Span<const Value> operands) {
    return Value(node.operation(), operands);
  });
}

// Moves the inputs and outputs of a region, but for the predicate of a loop.
Region MovePorts(const Graph& region, Device gpu, bool is_loop) {
  std::vector<Graph::Input> inputs = region.inputs();
  std::vector<Graph::Output> outputs = region.outputs();
  for (Graph::Input& input : inputs) input.device = IsGpu(input.device) ? input.device : gpu;
  for (Graph::Output& output : outputs) output.device = IsGpu(output.device) ? output.device : gpu;
  if (is_loop) outputs.back() = {ComputedOn(gpu, outputs.back().value)};
  return std::make_shared<const Graph>(std::move(inputs), std::move(outputs));
}

Graph MoveNodes(const Graph& graph, Device gpu) {
  return graph.Rewrite([&](const Node& node, absl::Span<const Value> operands) {
    if (!IsGpu(DeviceOfOperands(node, gpu))) return build::Transfer(operands[0], gpu);
    if (!HasRegions(node.opcode())) return Value(node.operation(), operands);
    Operation operation = node.operation();
    std::vector<Value> moved(operands.begin(), operands.end());
    const bool is_kernel = node.opcode() == Opcode::kKernel;
    if (node.opcode() == Opcode::kCustom || (is_kernel && KernelCall::Of(operation).check)) {
      for (Value& operand : moved) operand = ComputedOn(gpu, operand);
    } else if (is_kernel) {
      operation.regions[0] = MovePorts(Copy(*operation.regions[0]), gpu, /*is_loop=*/false);
    } else {
      moved.back() = ComputedOn(gpu, moved.back());
      for (Region& region : operation.regions) {
        region = MovePorts(MoveNodes(*region, gpu), gpu, node.opcode() == Opcode::kWhile);
      }
    }
    return Value(std::move(operation), moved);
  });
}

}  // namespace

Device DeviceOfOperands(const Node& node, Device device) {
  return node.opcode() == Opcode::kTransfer ? static_cast<Device>(node.ints()[0]) : device;
}

Device DeviceOfOperand(const Node& node, int operand, Device device) {
  if (node.opcode() == Opcode::kResult) return Device::kCpu;
  if (!HasRegions(node.opcode())) return DeviceOfOperands(node, device);
  const std::vector<Graph::Input>& inputs = node.operation().regions.front()->inputs();
  return operand < std::ssize(inputs) ? inputs[operand].device : Device::kCpu;
}

std::optional<Device> FixedDevice(const Node& node) {
  if (HasRegions(node.opcode())) return Device::kCpu;
  if (node.opcode() != Opcode::kResult) return std::nullopt;
  return ResultsOf(node.operand(0)->operation())[node.ints()[0]].device;
}

Graph PlaceOnDevices(const Graph& graph) {
  const std::vector<DeviceSet> wanted = WhereWanted(graph);
  const auto is_placed = [&](const Value& value) {
    return wanted[value->id].count() == 1 && (value->opcode() != Opcode::kTransfer ||
                                              wanted[value->id] != wanted[value->operand(0)->id]);
  };
  if (absl::c_all_of(graph.nodes(), is_placed)) return graph;

  absl::flat_hash_map<std::pair<int, Device>, Value> placed;
  std::vector<Graph::Input> inputs = graph.inputs();
  for (Graph::Input& input : inputs) input.parameter = build::Parameter(input.parameter.type());
  const auto place = [&](const Node& node, Device device) {
    if (node.opcode() == Opcode::kParameter) {
      const Graph::Input& input = inputs[node.id];
      return input.device == device ? input.parameter
                                    : build::Transfer(input.parameter, input.device);
    }
    if (const Device fixed = FixedDevice(node).value_or(device); fixed != device) {
      return build::Transfer(placed.at({node.id, fixed}), fixed);
    }
    std::vector<Value> operands;
    for (int i = 0; i < std::ssize(node.operands()); ++i) {
      operands.push_back(placed.at({node.operand(i)->id, DeviceOfOperand(node, i, device)}));
    }
    if (node.opcode() == Opcode::kTransfer && DeviceOfOperands(node, device) == device) {
      return operands[0];
    }
    return Value(node.operation(), operands);
  };
  for (const Value& value : graph.nodes()) {
    const int first = static_cast<int>(FixedDevice(*value.node()).value_or(Device::kCpu));
    for (int turn = 0; turn < kDeviceCount; ++turn) {
      const int number = (first + turn) % kDeviceCount;
      if (!wanted[value->id][number]) continue;
      Value copy = place(*value.node(), static_cast<Device>(number));
      placed[{value->id, static_cast<Device>(number)}] = std::move(copy);
    }
  }
  std::vector<Graph::Output> outputs = graph.outputs();
  for (Graph::Output& output : outputs) output.value = placed.at({output.value->id, output.device});
  return {std::move(inputs), std::move(outputs)};
}

std::vector<Device> DevicesOf(const Graph& graph) {
  std::vector<Device> devices(graph.size());
  for (const Graph::Input& input : graph.inputs()) devices[input.parameter->id] = input.device;
  for (const Graph::Output& output : graph.outputs()) devices[output.value->id] = output.device;
  for (int id = graph.size() - 1; id >= 0; --id) {
    const Node& node = *graph.nodes()[id].node();
    for (int i = 0; i < std::ssize(node.operands()); ++i) {
      devices[node.operand(i)->id] = DeviceOfOperand(node, i, devices[id]);
    }
  }
  return devices;
}

Graph Offload(const Graph& graph, Device gpu) {
  const Graph moved = MoveNodes(graph, gpu);
  std::vector<Graph::Output> outputs = moved.outputs();
  for (Graph::Output& output : outputs) {
    if (!IsGpu(output.device)) output.value = ComputedOn(gpu, output.value);
  }
  return {moved.inputs(), std::move(outputs)};
}

bool UsesGpu(const Graph& graph) {
  return absl::c_any_of(graph.inputs(), [](const Graph::Input& x) { return IsGpu(x.device); }) ||
         absl::c_any_of(graph.outputs(), [](const Graph::Output& x) { return IsGpu(x.device); }) ||
         absl::c_any_of(graph.nodes(), [](const Value& x) {
           return IsGpu(DeviceOfOperands(*x.node(), Device::kCpu)) ||
                  absl::c_any_of(x->operation().regions,
                                 [](const Region& r) { return UsesGpu(*r); });
         });
}

}  // namespace rondel
