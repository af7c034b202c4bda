"""The table of elementary operations, in one namespace. Special functions continue it in `graph.special`.

`nodes.Operation` says what an entry holds. Whatever can be composed from the entries without loss, such as `minimum`,
is a plain function and not another entry.
"""

# ruff: noqa: F403
from hatbox.graph.operations.aids import *
from hatbox.graph.operations.arithmetic import *
from hatbox.graph.operations.choices import *
from hatbox.graph.operations.exponentials import *
from hatbox.graph.operations.reductions import *
from hatbox.graph.operations.smooth import *
from hatbox.graph.operations.trigonometric import *
