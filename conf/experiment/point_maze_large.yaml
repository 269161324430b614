# @package _global_
# A maze whose edge is a whole episode away, so that skills can be told apart long before it.
defaults:
  - locomotion
  - _self_
  - override /env: point_maze_large
  - override /recipe: ppo
env:
  kwargs: {speed: 0.2}
agent:
  horizon: 100
steps: 1e6
model:
  kind: none
