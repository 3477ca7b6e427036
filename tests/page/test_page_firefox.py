"""The main tests of the page again, in Firefox. They are one test, as it is slow to start."""

import test_page_flame as flame
import test_page_timeline as timeline
import test_page_totals as totals
import test_page_whole as whole

from support.browser import FirefoxBrowser
from support.page import Page


def test_the_page_works_in_firefox(pyweft, python, processes):
    page = Page(FirefoxBrowser(processes), pyweft)
    totals.test_any_selection_is_what_report_says_of_that_time(pyweft, python, page)
    for test in [
        totals.test_patterns_and_the_search_mean_what_they_do_to_the_command,
        flame.test_flame_graph_zooms_inverts_and_searches,
        timeline.test_a_time_range_and_a_thread_apply_to_every_panel,
        whole.test_the_address_holds_the_view,
    ]:
        test(pyweft, page)
