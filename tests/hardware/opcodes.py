"""Which instructions of the table have been compared with a GPU, and why the others have not."""

import re
from collections import Counter

import differential
import textures
import trials
from table import opcode_of

MULTICAST = "needs multicast memory, which spans several GPUs"

UNSUPPORTED = {
    "brkpt": "needs a debugger; it ends the launch as `trap` does",
    "istypep": "is for texture references, which CUDA 12 removed",
    "st.bulk": "belongs to sm_100",
    "multimem.ld_reduce": MULTICAST,
    "multimem.st": MULTICAST,
    "multimem.red": MULTICAST,
    "multimem.cp.async.bulk": MULTICAST,
    "multimem.cp.reduce.async.bulk": MULTICAST,
}

# The first word of a statement, after any braces, labels and guard.
MNEMONIC = re.compile(r"(?:^|;)(?:[\s{}]|\w+:\s|[A-Z]+:|@\S+)*([a-z][\w.:]*)")


def compared() -> Counter[str]:
    """For each opcode, the number of recorded forms and trials that use it."""
    texts = [
        form.statements for suite in differential.SUITES for form in differential.recorded(suite)
    ]
    texts += [case.statements for case in textures.cases()]
    for suite, make in trials.SUITES.items():
        known = trials.recorded(suite)
        texts += [
            trial.declarations + ";" + trial.statements for trial in make() if trial.name in known
        ]
    return Counter(
        opcode for text in texts for opcode in set(map(opcode_of, MNEMONIC.findall(text)))
    )
