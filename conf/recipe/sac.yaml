# @package _global_
# SAC for robots, on a processor.
defaults:
  - override /agent: sac
agent:
  fixed_statistics: objective
  width: 256
  optimizer: soap
  learning_rate: 1.2e-3
  weight_decay: 0.02
  num_envs: 64
  batch_size: 512
  buffer_size: 500_000
  replay_ratio: 8
  objective_data: replay
  entropy_weight: 0.01
  target_entropy: -0.6
  reward_scale: 0.1
  normalise_rewards: true
  return_steps: 2
  relabel: 0.5
  critics: 1
  weigh_errors: true
  layer_norm: true
  target_rate: 0.08
  bfloat16: true
objective:
  width: 128
  learning_rate: 1e-4
  updates: 16
