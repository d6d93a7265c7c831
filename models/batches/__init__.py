"""Send calls in batches: through OpenAI's or Azure's Batch API, or in files for vLLM's `run-batch`."""

from ._batcher import Batcher as Batcher
from ._files import BatchFiles as BatchFiles
from ._passes import current_item as current_item, in_passes as in_passes
from ._service import BatchService as BatchService
