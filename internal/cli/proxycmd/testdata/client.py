"""Uses every route of the proxy with Python's standard library alone."""
import base64
import hashlib
import json
import sys
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

url, token = sys.argv[1], open(sys.argv[2]).read().strip()
opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def post(path, **body):
    request = urllib.request.Request(url + path, json.dumps(body).encode(), {"Authorization": "Bearer " + token})
    answer = json.load(opener.open(request))
    assert [v["level"] for v in answer["verdicts"]] == ["development"], answer
    return answer


def ask(path, **body):
    return post(path, **body)["result"]


def check(got, want):
    assert got == want, (got, want)


def refused(status, text, path, **body):
    try:
        raise AssertionError(ask(path, **body))
    except urllib.error.HTTPError as error:
        problem = json.load(error)
        assert error.code == status and text in problem["detail"], problem


check(ask("/v1/pir/people", keys=["ZOË", "nobody"]), [
    {"key": "ZOË", "found": True, "value": {"Town": "Bern"}},
    {"key": "nobody", "found": False, "value": None},
])
check(ask("/v1/pir/records", indexes=[1, 9]), [
    {"index": 1, "found": True, "value": base64.b64encode(b"cd").decode()},
    {"index": 9, "found": False, "value": None},
])
checked = post("/v1/pir/pwned/check", passwords=["password ", "password"])
check(checked["result"], [{"breached": False}, {"breached": True}])
assert "gaps" in checked["notes"][0], checked
check(ask("/v1/pir/pwned/check", hashes=["5baa61e4c9b93f3f0682250b6cf8331b7ee68fd8"]), [{"breached": True}])
refused(400, "hashes[0]: want 40", "/v1/pir/pwned/check", hashes=["password"])
refused(400, "passwords[0] is null", "/v1/pir/pwned/check", passwords=[None])
refused(400, "either", "/v1/pir/pwned/check", passwords=["a"], hashes=["b"])
check(ask("/v1/psi/members", items=["x", "ann", "ANN"]), [
    {"item": "ann", "index": 1, "labels": [{"Town": "Leeds"}]},
    {"item": "ANN", "index": 2, "labels": [{"Town": "Leeds"}]},
])
check(ask("/v1/psi/members", items=[]), [])

hashes = [hashlib.sha1(word).hexdigest() for word in (b"unguessable", b"password")]
check(ask("/v1/psi/leaked", hashes=hashes), [{"item": hashes[1], "index": 1, "labels": [{"count": "7"}]}])
refused(400, "hashes[1]", "/v1/psi/leaked", hashes=[hashes[0], "password"])
refused(400, "either", "/v1/psi/leaked", hashes=hashes, items=[])
refused(400, "hashes", "/v1/psi/members", hashes=hashes)
row = {"x0": [-0.0603], "x1": [0.342], "x2": [10.1444], "x3": [-188.9253]}
[answer] = ask("/v1/fhe/predict/risk", inputs=row)
check((answer["label"], round(answer["probabilities"][1], 4)), ("low", 0.9829))
refused(400, '"clip": true', "/v1/fhe/predict/risk", inputs=row | {"x0": [1e9]})
assert "clipped 1" in post("/v1/fhe/predict/risk", inputs=row | {"x0": [1e9]}, clip=True)["notes"][0]
[[hit]] = ask("/v1/fhe/search/vectors", queries=[[1, 3]], top=1)
check((hit["index"], round(hit["score"], 3)), (1, 6))
check(json.load(opener.open(url + "/healthz")), {"status": "ok"})

check(ask("/v1/fhe", expr=["total=sum(x)", "y=2*x"], skip_missing=True,
          inputs={"name": ["a", "b", "c"], "x": [1, None, 2.125]}),
      {"total": 3.125, "y": [2, None, 4.25]})
check(ask("/v1/fhe", expr=["n=sum(x)"], inputs={"x": [2**53 + 1, 2]}), {"n": 2**53 + 3})
check(ask("/v1/fhe", circuit={"outputs": {"n": "sum(a*b)"}}, csv="a;b\n1,5;2\n3;4\n"), {"n": 15})
check(ask("/v1/fhe", circuit="outputs:\n  d: dot(z..a, table.z..table.a)\n", table="points",
          inputs={"z": [10], "a": [1]}),
      {"d": [[12, 34]]})

staff = {"team": ["a", "b", "a"], "pay": [5200, 6100, 4900], "hired": ["2014-12-31", "2015-01-01", "2019-03-02"]}
filters = ['n=count(pay>5000)', 's=sum(pay*(team=="a" and hired>=2015-01-01))']
answer = post("/v1/fhe", expr=filters, inputs=staff)
check(answer["result"], {"n": 2, "s": 4900})
assert '"pay" is inferred' in answer["notes"][0], answer
assert "notes" not in post("/v1/fhe", expr=filters, inputs=staff, ranges={"pay": "0:9000"}, require_ranges=True)
refused(400, "no declared range", "/v1/fhe", expr=filters, inputs=staff, require_ranges=True)
check(ask("/v1/fhe", expr=["n=count(d<2015-01-15)"], csv="d\n01/02/2015\n", date_order="mdy"), {"n": 1})
assert "line 4" in post("/v1/fhe", expr=["sum(x)"], csv="n,x\na,10\nb,20\n,30\n")["notes"][0]

with ThreadPoolExecutor(4) as pool:
    found = pool.map(lambda i: ask("/v1/pir/records", indexes=[i])[0]["found"], range(4))
    check(list(found), [True, True, False, False])

refused(400, "row 2 has no value in column \"x\"; \"skip_missing\"", "/v1/fhe",
        expr=["n=sum(x)"], inputs={"x": [1, None]})
refused(400, "row 2", "/v1/fhe", expr=["n=sum(x)"], inputs={"x": [1, 11]}, ranges={"x": "0:10"})
refused(400, "differ in length", "/v1/fhe", expr=["n=sum(x)"], inputs={"x": [1], "y": []})
refused(400, "indexes[0] is null", "/v1/pir/records", indexes=[None])
refused(400, "number", "/v1/pir/people", keys=[2272])
refused(400, "items[1]", "/v1/psi/members", items=["a", " "])
refused(424, "verification failed", "/v1/pir/swapped", keys=["ann"])
print("done")
