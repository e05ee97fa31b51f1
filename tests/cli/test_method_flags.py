from typing import get_args, get_type_hints

from backgraft.cli.method_flags import method_flags
from backgraft.synthesis.memetic.options import Gp, Memetic
from backgraft.synthesis.terms.options import Meet
from backgraft.synthesis.trees.options import SmallestFormula


def test_each_meaning_of_a_flag_stands_beside_its_methods():
    flags = method_flags({"formula": SmallestFormula, "gp": Gp, "memetic": Memetic, "meet": Meet})
    hints = get_type_hints(get_args(get_args(flags)[0])[0], include_extras=True)
    helps = {option: hint.__metadata__[0].help for option, hint in hints.items()}
    assert helps["max_depth"] == "Greatest depth of a tree. [gp: 17; memetic: 100]"
    assert helps["effort"] == "Scales the work that the search may do. [formula, meet: 1.0]"
