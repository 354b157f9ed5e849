// Requests that bring their own routes.
#include "serving/api/api_fixture.h"

namespace turnout::serving {
namespace {

class OwnRoutes : public test::Api {
 protected:
  test::Reply route_among(const std::string& routes,
                          const std::string& more = R"("text": "1 2 3 4 4 3 2 1")") {
    return send("POST /v1/route", "{" + more + R"(, "routes": )" + routes + "}");
  }
};

TEST_F(OwnRoutes, AreReadInEveryShapeWithParametersInTheirOrder) {
  const test::Reply reply = route_among(R"(["digits", {"name": "a", "description": "does a"},
      {"type": "function", "function": {"name": "b", "description": "does b",
       "parameters": {"properties": {"z": {"description": "first"}, "y": {"description": "second"}}}}}])",
                                        R"("texts": ["1 2", "b c"], "current_route": "a")");
  EXPECT_EQ(reply.json["decisions"].size(), 2) << reply.body;
  EXPECT_EQ(services->last_routes,
            (std::vector<RequestRoute>{{"digits"}, {"a", "does a"}, {"b", "does b\nfirst\nsecond"}}));
  EXPECT_EQ(route_among("null").json["route"], "digits");
  EXPECT_EQ(services->last_routes, std::nullopt);
}

TEST_F(OwnRoutes, AreRefusedInABadShapeOrPastALimit) {
  const std::vector<std::string> bad{R"("a")",
                                     "[1]",
                                     "[{}]",
                                     R"([" "])",
                                     R"(["out_of_scope"])",
                                     R"(["a", {"name": "a", "description": "other"}])",
                                     Json::array({std::string(kMaxRouteNameBytes + 1, 'a')}).dump(),
                                     Json(std::vector<std::string>(kMaxRequestRoutes + 1, "a")).dump()};
  for (const std::string& routes : bad) EXPECT_EQ(route_among(routes).fault(), "400 routes") << routes;
  EXPECT_EQ(route_among(R"(["a"])", R"("text": "1", "deny": ["digits"])").fault(), "400 deny");
  EXPECT_EQ(route_among(R"(["a"])", R"("text": "1", "current_route": "b")").fault(), "404 current_route");
}

TEST_F(OwnRoutes, AreLoggedButSayNothingOfTheRouter) {
  start({.texts = KeptTexts::kAll, .sample = 1});
  route_among("[]", R"("text": "")");
  const Json decision = route_among(R"(["digits", "a"])").json;
  EXPECT_EQ(call("GET /v1/decisions")["decisions"][1]["own_routes"], true);
  EXPECT_EQ(call("GET /v1/decisions?review=true")["decisions"].size(), 0);
  EXPECT_EQ(call("GET /v1/sample")["waiting"], 0);
  EXPECT_EQ(call("GET /v1/stats")["total"].dump(),
            R"({"ambiguous":0,"declined":0,"out_of_scope":0,"routed":0})");
  EXPECT_EQ(send("GET /v1/export/decisions").body, "");
  EXPECT_EQ(std::ranges::count(send("GET /v1/export/decisions?rows=all").body, '\n'), 2);
  const Json feedback{{"id", decision["id"]}, {"route", nullptr}};
  EXPECT_EQ(send("POST /v1/feedback", feedback.dump()).json["error"]["code"], "own_routes");
}

TEST_F(OwnRoutes, AreTheOnlyCandidatesAndKeepTheirSwitches) {
  EXPECT_EQ(route_among("[]").json["candidates"].size(), 0);
  const std::string routes = R"(["digits", {"name": "a", "description": "b c d"}])";
  Json decision = route_among(routes).json;
  EXPECT_EQ(decision["candidates"].size(), 2);
  EXPECT_EQ(route_among(R"(["digits"])").json["route"], "digits");
  call("POST /v1/routes/digits/disable");
  decision = route_among(routes).json;
  EXPECT_EQ(decision["candidates"].size(), 1);
  EXPECT_EQ(decision["candidates"][0]["route"], "a");
  EXPECT_EQ(route_among(R"(["digits"])").json["verdict"], "out_of_scope");
}

}  // namespace
}  // namespace turnout::serving
