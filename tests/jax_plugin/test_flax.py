import jax
import numpy as np
import pytest

from examples import flax_training


@pytest.mark.sampled(2)
@pytest.mark.parametrize("task", flax_training.TASKS)
def test_training_follows_xla(task):
    curves = {}
    for platform in ("cpu", "tenon"):
        with jax.default_device(jax.devices(platform)[0]):
            curves[platform] = list(flax_training.train(task, 30))
            assert flax_training.start(task)[0].opt_state[0].count.device.platform == platform
    assert curves["tenon"][-1] < 0.8 * curves["tenon"][0]
    np.testing.assert_allclose(curves["tenon"], curves["cpu"], atol=2e-3 * curves["cpu"][0])
