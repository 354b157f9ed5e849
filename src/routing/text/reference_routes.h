// Model-written descriptions, each with a request for it. They show how near a model puts the two kinds of
// text, which differs from model to model. Changing them changes decisions among a request's own routes.
#pragma once

#include <array>
#include <string_view>

namespace turnout::routing {

struct ReferenceRoute {
  std::string_view description;
  std::string_view request;
};

inline constexpr std::array<ReferenceRoute, 32> kReferenceRoutes{{
    {"get tide times: Returns high and low water for a harbour on a date.",
     "When can we sail out of Falmouth on Saturday?"},
    {"rotate key: Replaces an API key and revokes the old one.",
     "I leaked my token in a commit, issue a fresh one"},
    {"find recipe: Searches recipes by ingredient, diet and cooking time.",
     "What can I make tonight with leeks and two eggs?"},
    {"open ticket: Creates a support ticket with a subject and a priority.",
     "Please log that the third floor printer is jammed again."},
    {"resize image: Scales a picture to a given width and height.", "make logo.png 200 pixels wide"},
    {"payroll: Answers questions on salaries, payslips and deductions.",
     "Why was I paid less in March than in February?"},
    {"track parcel: Gives the status and location of a shipment.",
     "It's been nine days and my boots still haven't come"},
    {"run tests: Runs a project's test suite and reports failures.",
     "Can you check whether anything broke after my refactor?"},
    {"book room: Reserves a meeting room for a time and a number of people.",
     "We need somewhere for six of us at 3 pm tomorrow."},
    {"solve equation: Finds the roots of an algebraic equation.", "For which x is 3x^2 - 12 = 0?"},
    {"translate: Translates a text into another language.", "How do I say 'the bill, please' in Portuguese?"},
    {"set thermostat: Changes the target temperature of a room.",
     "it's freezing in the bedroom, put it up to 21"},
    {"search case law: Finds court decisions on a legal question.",
     "Has any judge ruled on whether an emoji can accept a contract?"},
    {"refill prescription: Orders a repeat of a patient's medicine.",
     "I'm nearly out of my blood pressure tablets."},
    {"get fixtures: Lists a team's upcoming matches.", "Who do Celtic play next, and is it at home?"},
    {"restore backup: Restores a database to an earlier point in time.",
     "Roll the orders DB back to how it was at midnight"},
    {"plant care: Gives advice on watering, light and pests for houseplants.",
     "The leaves of my fig are turning yellow and dropping."},
    {"create invoice: Makes an invoice for a customer from line items.",
     "Bill Harper Ltd for twelve hours of consulting at 90 each."},
    {"summarise document: Writes a short summary of a long file.",
     "Give me the main points of this 40 page report"},
    {"find charger: Locates charging stations for electric cars.",
     "Battery is at 8%, where can I plug in near the A9?"},
    {"share quote: Returns the latest price of a listed company's stock.",
     "How is Siemens trading this morning?"},
    {"add contact: Saves a person's name, number and address.", "Keep 555 0142 as Dana the plumber"},
    {"library catalogue: Searches books and shows whether they are on loan.",
     "Do you have anything by Ursula Le Guin that I could borrow?"},
    {"log workout: Records a session of exercise with its duration.", "I just ran 5k in 27 minutes"},
    {"visa rules: Tells which travel documents a country requires.",
     "I hold an Indian passport. Do I need anything to enter Kenya?"},
    {"scale service: Sets the number of replicas of a deployment.",
     "Checkout is overloaded, bring it up to eight pods."},
    {"draw chart: Plots a table as a bar, line or pie chart.", "Show me these monthly sales as a graph."},
    {"file claim: Starts an insurance claim for damage or theft.",
     "A storm took half the tiles off my roof last night."},
    {"identify song: Names a piece of music from its lyrics.",
     "what's the track that goes 'hello darkness my old friend'"},
    {"screen applicants: Ranks job applications against a role's requirements.",
     "Which of these CVs best fit the data engineer opening?"},
    {"check spelling: Corrects the spelling and grammar of a text.",
     "Could you proofread my cover letter before I send it?"},
    {"meter reading: Submits a gas or electricity reading for an account.",
     "The dial under the stairs says 40213 today."},
}};

}  // namespace turnout::routing
