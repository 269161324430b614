# Distance travelled, in a representation that never stretches the observations.
name: lsd
_target_: skillgeo.agents.objectives.lsd.LSD
skills: null  # discrete, sphere, gaussian or cube; by default gaussian, but discrete in a finite world
dimension: 2
width: 64
depth: 2
learning_rate: 1e-3
batch_size: 256
updates: 8
