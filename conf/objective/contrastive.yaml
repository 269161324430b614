# CSF's contrastive representation, on the agent's ordinary critic.
name: contrastive
_target_: skillgeo.agents.objectives.contrastive.Contrastive
skills: null  # discrete, sphere, gaussian or cube; by default sphere, but discrete in a finite world
dimension: 2
contrast: 5.0
negatives: 256
shortcut: 0  # the gain of a linear path through phi, beside its layers
width: 64
depth: 2
learning_rate: 1e-3
batch_size: 256
updates: 8
