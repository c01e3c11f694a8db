"""What an agent is given of an issue."""

import pytest

from workers.policy.triggers.outside_text import as_rendered


@pytest.mark.parametrize(
    "shown",
    [
        "```php\n<?php echo 1;\n[ERROR]: timeout\n<img alt='x'>\n```\n\nAnd more.",
        "It chokes on `<!--` in a title. And more.",
        "[ERROR]: db timeout, again",
        "# Steps\n\n1. Call `__init__`\n2. See **this**",
    ],
)
def test_all_that_the_page_shows_is_kept(shown):
    assert as_rendered(shown) == shown


@pytest.mark.parametrize(
    "hiding",
    [
        "<!-- HIDDEN",
        "<details>a<!--\nHIDDEN --></details>",
        "> [//]: # (HIDDEN)",
        "[x]:\n  /url 'HIDDEN'",
        '[x](url "HIDDEN") ![HIDDEN](url)',
        'a <img alt=HIDDEN> <span foo="HIDDEN">',
        '<div title="HIDDEN">a</div>',
        "```py HIDDEN\na\n```",
        "<?HIDDEN",
    ],
)
def test_nothing_that_it_hides_is(hiding):
    text = as_rendered(f"Seen.\n\n{hiding}")
    assert (text[:5], "HIDDEN" in text) == ("Seen.", False)
