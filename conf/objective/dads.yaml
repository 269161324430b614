# The mutual information between skill and next state, given the state.
name: dads
_target_: skillgeo.agents.objectives.dads.DADS
skills: null  # discrete, sphere, gaussian or cube; by default cube, but discrete in a finite world
dimension: 2
alternatives: 16
components: 4
width: 64
depth: 2
learning_rate: 1e-3
batch_size: 256
updates: 8
