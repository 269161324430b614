# @package _global_
# PPO, for worlds whose steps cost far less than an update of SAC.
defaults:
  - override /agent: ppo
agent:
  fixed_statistics: objective
  width: 128
  learning_rate: 1e-3
  num_envs: 256
  batch_size: 1024
  epochs: 3
  gae_lambda: 0.9
objective:
  width: 128
  learning_rate: 1e-3
  batch_size: 512
