# @package _global_
# The cheetah as the METRA paper runs it. It needs the mujoco extra.
defaults:
  - locomotion
  - _self_
  - override /recipe: sac
env:
  id: HalfCheetah-v5
  kwargs:
    exclude_current_positions_from_observation: false
steps: 1.2e6
