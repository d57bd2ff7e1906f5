"""Invented words, numbers and phrases that look like each script's writing."""

# ruff: noqa: RUF001 (letters that resemble Latin ones are meant)

from collections.abc import Callable
from functools import cache, partial

from .dice import Dice

SCRIPTS = ("latin", "cyrillic", "greek", "chinese", "japanese", "korean", "arabic", "devanagari")
CASED_SCRIPTS = ("latin", "cyrillic", "greek")
SQUARE_SCRIPTS = ("chinese", "japanese", "korean")
SHAPED_SCRIPTS = ("arabic", "devanagari")
_UNSPACED_SCRIPTS = ("chinese", "japanese")

# Onsets, vowels and codas. Repeats stand for frequency.
_SYLLABLES = {
    "latin": (
        "t t t t n n s s s r r r l l l d d c c c m m m p p p f f b b h h g g w w v v k y j z qu "
        "th th st ch sh pr tr br cl gr pl fr",
        "e e e e e e e e a a a a a a o o o o o i i i i i i u u ea ou ee oo io ai y " * 3 + "é ü",
        "n n n s s s r r r t t l l d d m y g c k p x w f ng nt st ll ck nd ss rt",
    ),
    "cyrillic": (
        "н н н т т т с с р р в в л л к к м м д д п п б г з ч ж х ш ц щ ф ст пр",
        "о о о о е е е а а а и и и у ы я ю э",
        "й н т с р в л к м х ть ль",
    ),
    "greek": (
        "τ τ τ ν ν σ σ π π ρ ρ κ κ μ μ λ λ γ δ θ χ φ β ξ ζ ψ",
        "α α α ο ο ι ι ε ε η υ ω ά έ ί ό",
        "ς ν ρ λ",
    ),
    "arabic": (
        "ل ل ل م م ن ن ر ر ت ب ب ه ع د س ف ك ق ح ج ش ص ط خ ز ض غ ث ال ال",
        "ا ا ي ي و ل م ر ن",
        "ة ن ت د ب",
    ),
    "devanagari": (
        "क क क र र र न न स स ह ह त त म म ल ल प प य व द ज ब ग च श भ थ ध ख ट ड फ प्र स्त क्ष त्र",
        "ा ा ा ा े े ि ि ी ी ो ु ू ै ं",
        "र न क त म ल स",
    ),
}
# Everyday writing leans on characters with few strokes, which an even draw would nearly miss.
_SIMPLE_HAN = "一二三十人大小中上下口日月山水工天文出入公司行店市生本北京年不心内用电门区业"
_VOCABULARY_SIZE = 4000
# Shaped words are drawn and cached whole, so they have to come round again.
_SHAPED_VOCABULARY_SIZE = 300
_NUMBER_FORMATS = (
    *("#", "##", "##", "###", "###", "####", "20##", "19##", "#####", "##%", "#.##", "##.##", "##.##"),
    *("$#.##", "$##", "£##.##", "€###", "#,###", "##/##/20##", "##-##-##", "##:##", "##:##:##", "#.#"),
    *("0### ### ####", "(###) ###-####", "##-#######", "############", "@##", "@@-###", "@@## @@@", "#@"),
    *("No.##", "##kg", "#am-#pm", "@@#######", "1#", "1##", "#1"),
)
_CAPITALS = "ABCDEFGHJKLMNPRSTUVWXYZ"


def _encoded_characters(encoding: str, first_row: int, last_row: int) -> str:
    """The national encodings list their common characters in known rows."""
    codes = (bytes((row, cell)) for row in range(first_row, last_row + 1) for cell in range(0xA1, 0xFF))
    return "".join(code.decode(encoding, "ignore") for code in codes)


def _square_characters(script: str) -> str:
    # A few hundred characters are variety enough, and keep the glyph cache useful.
    if script == "chinese":
        return _encoded_characters("gb2312", 0xB0, 0xD7)[::5] + _SIMPLE_HAN * 5
    if script == "japanese":
        return _encoded_characters("euc_jp", 0xB0, 0xCF)[::12] + _encoded_characters("euc_jp", 0xA4, 0xA5) * 2
    return _encoded_characters("euc_kr", 0xB0, 0xC8)[::7]


def _syllabic_word(dice: Dice, onsets: list[str], vowels: list[str], codas: list[str], script: str) -> str:
    syllables = dice.weighted({1: 4, 2: 4.5, 3: 1.6, 4: 0.4})
    word = ""
    for index in range(syllables):
        if index or script not in CASED_SCRIPTS or dice.chance(0.8):
            word += dice.choice(onsets)
        word += dice.choice(vowels)
        if dice.chance(0.65 if index == syllables - 1 else 0.25):
            word += dice.choice(codas)
    return word


def _square_word(dice: Dice, characters: str) -> str:
    return "".join(dice.choices(characters, k=dice.between(2, 4)))


@cache
def _vocabulary(script: str) -> list[str]:
    dice = Dice(script)
    invent: Callable[[], str]
    if script in SQUARE_SCRIPTS:
        invent = partial(_square_word, dice, _square_characters(script))
    else:
        onsets, vowels, codas = (part.split() for part in _SYLLABLES[script])
        invent = partial(_syllabic_word, dice, onsets, vowels, codas, script)
    return [
        invent() for _ in range(_SHAPED_VOCABULARY_SIZE if script in SHAPED_SCRIPTS else _VOCABULARY_SIZE)
    ]


def _fill_in(dice: Dice, pattern: str) -> str:
    choices = {"#": "001123456789", "@": _CAPITALS}
    return "".join(dice.choice(choices.get(mark, mark)) for mark in pattern)


def number(dice: Dice) -> str:
    """A count, price, date, time, telephone number or code."""
    return _fill_in(dice, dice.choice(_NUMBER_FORMATS))


def amount(dice: Dice) -> str:
    """What stands in a column of figures."""
    return _fill_in(
        dice, dice.choice(("#.##", "#.##", "##.##", "##.##", "###.##", "#", "##", "$#.##", "0.00"))
    )


def _address(dice: Dice) -> str:
    first, second = dice.choices(_vocabulary("latin"), k=2)
    return dice.choice(
        (f"www.{first}{second}.com", f"{first}.org", f"{first}@{second}.net", f"{first}.co.uk")
    )


def _recase(dice: Dice, text: str, case: str) -> str:
    if case == "any":
        case = dice.choice(("upper", "title", "sentence"))
    return {"upper": str.upper, "title": str.title, "sentence": str.capitalize, "lower": str.lower}[case](
        text
    )


def token(dice: Dice, script: str) -> str:
    """A lone digit or letter, or a word of two or three."""
    word = dice.choice(_vocabulary(script))
    if script in SQUARE_SCRIPTS:
        return word[: dice.between(1, 2)]
    if script in SHAPED_SCRIPTS:
        return word[:3]
    if script == "latin" and dice.chance(0.6):
        text = _fill_in(dice, dice.choice(("#", "#", "#", "##", "##", "@", "@", "@#", "###")))
        return text.lower() if dice.chance(0.2) else text
    return _recase(dice, word[: dice.between(2, 3)], "any")


def _punctuate(dice: Dice, word: str, script: str) -> str:
    if script in _UNSPACED_SCRIPTS:
        return word + dice.choice("，。、：")
    return dice.choice(
        ("{},", "{},", "{}.", "{}.", "{}:", "{}!", "{}?", "({})", "{}'s", "{} &", "{} -")
    ).format(word)


def phrase(dice: Dice, script: str, words: int, case: str) -> str:
    """About `words` words, in "upper", "title", "sentence" or "lower" case."""
    if script == "latin" and words <= 3:
        if dice.chance(0.1):
            return number(dice)
        if dice.chance(0.04):
            return _address(dice)
    chosen = dice.choices(_vocabulary(script), k=words)
    if script in SHAPED_SCRIPTS:
        return " ".join(chosen)
    for index in range(words):
        if index and dice.chance(0.06):
            chosen[index] = number(dice)
        elif dice.chance(0.1 if words > 2 else 0.04):
            chosen[index] = _punctuate(dice, chosen[index], script)
    return _recase(dice, ("" if script in _UNSPACED_SCRIPTS else " ").join(chosen), case)
