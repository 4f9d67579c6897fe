import pytest

from here_gluon.models.here import dag_batch
from here_gluon.models.nn import layers
from here_gluon.models.nn.kernels import functions
from here_gluon.verify.faults import Fault, plant_fault
from here_gluon.verify.here import whole
from here_gluon.verify.here.cases import create_small_model
from here_gluon.verify.here.equations import EQUATIONS, build_checks, check_equation

BY_NAME = {equation.name.split(",")[0]: equation for equation in EQUATIONS}


@pytest.mark.parametrize("name", BY_NAME)
def test_an_equations_check_catches_its_planted_fault(name):
    equation = BY_NAME[name]
    with plant_fault(equation.fault):
        assert not check_equation(equation).passed
    assert check_equation(equation).passed


@pytest.mark.parametrize(
    ("name", "fault"),
    [
        (
            "Eq. 4",
            Fault("The self-loop comes last", dag_batch.build_edges, "parents.offsets[:-1]", "parents.offsets[1:]"),
        ),
        ("Eq. 11", Fault("An unmasked softmax", layers.masked_softmax, " + (mask - 1) * MASK_PENALTY", "")),
        ("Eq. 11", Fault("A kernel's bias gradient", functions.ReluDot.add_gradients, "output_gradient.sum()", "1")),
        ("Eq. 2", Fault("A gradient", BY_NAME["Eq. 2"].code.hybrid_forward, "G_d * t_d", "F.BlockGrad(G_d) * t_d")),
    ],
    ids=lambda value: getattr(value, "description", value),
)
def test_a_fault_outside_a_blocks_values_is_caught(name, fault):
    with plant_fault(fault):
        assert not check_equation(BY_NAME[name]).passed


def test_an_ablated_block_has_no_row():
    names = {row.name.split(",")[0] for row in build_checks(create_small_model(highway=False, dag=False))}
    assert names == {"Name mean", "Eq. 1", *(f"Eq. {number}" for number in range(6, 15))}


@pytest.mark.parametrize("row", whole.build_checks()[-5:-2], ids=lambda row: row.name)
def test_both_back_ends_compute_the_papers_model(row):
    assert row.measure().passed
