"""The simulated tables on which the subgroup search is timed, by the name in the results."""

from tests.recipes.tables import make_recipe_table


def make_provable_tables():
    return {
        "3,000 x 9 clean": make_recipe_table(3000, noise_fraction=0),
        "1,000 x 9 half noise": make_recipe_table(1000, noise_fraction=0.5),
        "500 x 9 pure noise": make_recipe_table(500, noise_fraction=1),
    }


def make_hard_tables():
    values, _ = make_recipe_table(10_000, noise_fraction=0)
    column_sums = (values / values.max(axis=0)).sum(axis=1)
    return {
        "1,000 x 9 pure noise": make_recipe_table(1000, noise_fraction=1),
        "10,000 x 9, the sum of all nine columns": (values, column_sums),
    }
