"""The memory probe: what a model still knows of the facts as it reasons."""

from ._probe import probe as probe, probe_plan as probe_plan
from ._probing import RIGHT_REPLIES as RIGHT_REPLIES, Sampling as Sampling
