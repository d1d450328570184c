"""The machine model of Ascend's vector cores."""
