"""BLUFR: verification and open-set search over all of LFW."""
