# @package _global_
# The ant as the METRA paper runs it. It needs the mujoco extra.
defaults:
  - locomotion
  - _self_
  - override /recipe: sac
env:
  id: Ant-v5
  kwargs:
    exclude_current_positions_from_observation: false
    include_cfrc_ext_in_observation: false
    terminate_when_unhealthy: false
steps: 5e6
