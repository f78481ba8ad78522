"""Prints the tests, failures and skips of a JUnit report."""
import sys
import xml.etree.ElementTree

cases = list(xml.etree.ElementTree.parse(sys.argv[1]).iter("testcase"))
print(len(cases), sum(any(child.tag in ("failure", "error") for child in case) for case in cases),
      sum(case.find("skipped") is not None for case in cases))
