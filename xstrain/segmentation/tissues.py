"""The labels that the networks draw."""

BACKGROUND, CAVITY, MYOCARDIUM, ATRIUM, RIGHT_VENTRICLE = TISSUES = range(5)
