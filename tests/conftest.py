"""Hooks for pytest's main process, which does not load the conftest.py of a subdirectory unless an argument names it."""
import os


def pytest_runtest_logreport(report):
    """Names a failure at once, because pytest's own summary can be an hour away. The workers leave this to the main process."""
    if report.failed and "PYTEST_XDIST_WORKER" not in os.environ:
        crash = getattr(report.longrepr, "reprcrash", report.longrepr)
        print(f"\nFAILED {report.nodeid}\n{str(crash)[:2000]}", flush=True)
