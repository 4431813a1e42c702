from axe_playwright_python.sync_playwright import Axe

axe = Axe()
OPTIONS = {"resultTypes": ["violations"], "preload": False}  # Preloading breaks the page's policy.


def check_page(page):
    """No violation in either theme, on a phone or a laptop, and no sideways scrolling."""
    for scheme, width in (("dark", 390), ("light", 1366)):
        page.emulate_media(color_scheme=scheme, reduced_motion="reduce")
        page.set_viewport_size({"width": width, "height": 768})
        violations = axe.run(page, options=OPTIONS).response["violations"]
        found = [(v["id"], [node["html"][:120] for node in v["nodes"][:3]]) for v in violations]
        assert not found, (page.url, scheme, found)
        assert page.evaluate("document.documentElement.scrollWidth") <= width, page.url
