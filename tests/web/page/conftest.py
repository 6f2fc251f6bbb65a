from tests.web.page.browsing import browser, host, page, team  # noqa: F401
