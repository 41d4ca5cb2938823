"""Finds ONVIF devices, lists their streams and selects the cheapest adequate one."""
