"""Declares `count` independent resources, each of which costs its provider next to nothing."""

import pulumi
import pulumi_random as random

count = pulumi.Config().require_int("count")
for index in range(count):
    random.RandomString(f"string-{index}", length=8)
pulumi.export("count", count)
