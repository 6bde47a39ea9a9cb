"""shoal demo"""

from shoal.cli.options import SeedOption, ThreadsOption
from shoal.cli.papers.common import describe_kernels, print_facts, print_trained


def demo(seed: SeedOption = 0, threads: ThreadsOption = None) -> None:
    """Watch both models learn. Nothing is downloaded.

    Example: shoal demo --seed 1
    """
    print(f"shoal, with {describe_kernels(threads)}\n")
    from shoal.reproduce.demo import learn_digits, learn_parity

    settings = {"random_state": seed, "n_threads": threads, "verbose": True}
    print("A Fourier network learns scikit-learn's handwritten digits", flush=True)
    print_trained(learn_digits(**settings))

    print("\nA Boltzmann machine learns 8-bit parity", flush=True)
    learned = learn_parity(8, **settings)
    model = learned.model
    print_facts(
        {
            "rows right": f"{learned.n_right} of {learned.n_rows}",
            "hidden units": f"{model.n_hidden_}, found by search (Torii's best by hand: 4)",
            "error": f"{model.exact_error_:.4f} nats",
            "updates": f"{model.n_iter_:,} (Torii: 583)",
            "time": f"{learned.seconds:.2f} s, with the search",
        }
    )
