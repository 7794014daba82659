-- Argo CD's health check for a Configuration, a ConfigurationSet or a Provider. See docs/guides/gitops.md.

---@class Condition
---@field type string
---@field status string
---@field reason string
---@field message string

---@class Object
---@field metadata {generation: integer}
---@field status? {observedGeneration?: integer, conditions?: Condition[]}

---@type Object
local object = obj ---@diagnostic disable-line: undefined-global
local status = object.status or {}

---@type table<string, Condition>
local conditions = {}
for _, condition in ipairs(status.conditions or {}) do
  conditions[condition.type] = condition
end

local ready = conditions.Ready
if ready == nil or status.observedGeneration ~= object.metadata.generation then
  return { status = "Progressing", message = "The controller has not seen this spec yet." }
end

---@type table<string, boolean>
local paused = {
  Suspended = true,
  AwaitingApproval = true,
  WaitingForWindow = true,
  AwaitingPromotion = true,
  Delayed = true,
  AwaitingRollout = true,
}

local health = "Progressing"
-- One that has moved only waits to be removed, which a sync that waited for it would never get to.
if ready.status == "True" or ready.reason == "Moved" then
  health = "Healthy"
elseif paused[ready.reason] then
  health = "Suspended"
elseif conditions.Reconciling == nil or conditions.Reconciling.status ~= "True" then
  health = "Degraded"
end
return { status = health, message = ready.reason .. ": " .. ready.message }
