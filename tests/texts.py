TOLERANCE = 0.003  # 0.3 percentage points.
ENDLESS = "la " * 30 + "la"  # Greedy and without a penalty, GPT-2 sings along for ever.
MARKUP = "<|endoftext|> <script>alert(1)</script> {{ x }} data: x"

STORY = """\
The lighthouse keeper kept two logs. In the first she wrote the weather, the ships and the
state of the lamp, as the harbour office required. In the second she wrote everything else.

On 14 March the supply boat brought 40 litres of oil, a crate of onions and a letter from her
brother in Lyon, who had opened a café and wanted to borrow money. "It's only until summer," he
wrote. She read it twice, then climbed the 212 steps and polished the lens.

def mean(values):
    return sum(values) / len(values)

Storms came from the west, nearly always at night. Gulls knew before the barometer did, and left.
Q: Why does the light turn? A: So that sailors can tell it from a star, or from another lighthouse.
By April she had counted 61 trawlers, three yachts and one whale, which went in the second log.
"""
