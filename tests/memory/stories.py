"""A made-up collection: runs of similar lines, each run about one person, place and thing."""

import random

PEOPLE = ["Ada", "Bruno", "Chen", "Dara", "Emil", "Farah", "Goran", "Hana", "Ivo", "Jun"]
PLACES = ["harbour", "library", "orchard", "bakery", "museum", "stadium", "forest", "castle"]
THINGS = ["violin", "lantern", "bicycle", "kettle", "telescope", "umbrella", "hammer", "compass"]
LINES = (
    "{person}: Today I walked over to the {place} again.",
    "{person}: Today I found a {thing} lying about.",
    "{person}: Today the {place} was busier than I like.",
    "{person}: Today I mended that old {thing}.",
    "{person}: Today I left the {thing} at the {place}.",
)


def story(runs, seed=0):
    choose = random.Random(seed).choice
    scenes = [
        {"person": choose(PEOPLE), "place": choose(PLACES), "thing": choose(THINGS)}
        for _ in range(runs)
    ]
    return [line.format(**scene) for scene in scenes for line in LINES]
