"""The numbers by which YuniKorn's event records give an object's type, its change and a new state."""

REQUEST, APP, NODE, QUEUE, USER = 1, 2, 3, 4, 5
NONE, SET, ADD, REMOVE = 0, 1, 2, 3

STATES = {
    204: "Accepted",
    205: "Starting",
    206: "Running",
    207: "Completing",
    208: "Completed",
    209: "Failing",
    210: "Failed",
    211: "Resuming",
    212: "Expired",
}
