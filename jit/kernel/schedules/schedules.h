#pragma once

#include "jit/kernel/schedules/plan.h"

namespace rondel::kernel {

// Maps, reductions, scans and scatters.
Source WriteRows(const Plan& plan, const Context& context);
Source WriteMatMul(const Plan& plan, const Context& context);
Source WriteWinogradConv(const Plan& plan, const Context& context);
Source WriteAttention(const Plan& plan, const Context& context);
Source WriteSort(const Plan& plan, const Context& context);

}  // namespace rondel::kernel
