"""The bring-up check: is this robot connected, mounted and described correctly?"""

from robotnav.doctor.examination import examine
from robotnav.doctor.report import Finding, Report, Verdict

__all__ = ["Finding", "Report", "Verdict", "examine"]
