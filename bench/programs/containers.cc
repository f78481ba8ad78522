/* Ordinary work for the C++ library's containers and regular expressions, for about the given seconds. */
#include <algorithm>
#include <ctime>
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <regex>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

struct Word {
    std::string text;
    long count;
    std::set<int> places;
};

static size_t one_round(const std::string &text)
{
    static const std::regex pattern("[a-z]+[0-9]{2}");
    std::unordered_map<std::string, std::shared_ptr<Word>> words;
    for (std::sregex_iterator match(text.begin(), text.end(), pattern), end; match != end; ++match) {
        auto &word = words[match->str()];
        if (!word)
            word = std::make_shared<Word>(Word{match->str(), 0, {}});
        word->count++;
        word->places.insert(static_cast<int>(match->position()));
    }
    std::deque<std::shared_ptr<Word>> ranking;
    std::map<long, std::list<int>> places_by_count;
    for (auto &entry : words)
        ranking.push_back(entry.second);
    std::sort(ranking.begin(), ranking.end(), [](auto &a, auto &b) { return a->count > b->count; });
    for (auto &word : ranking)
        for (int place : word->places)
            places_by_count[word->count].push_back(place);
    for (auto &entry : places_by_count)
        entry.second.sort();
    return places_by_count.size();
}

int main(int, char **arguments)
{
    std::string text;
    for (int i = 0; i < 50000; i++)
        text += std::string(1 + rand() % 3, static_cast<char>('a' + rand() % 26)) +
                std::to_string(10 + rand() % 90) + " ";
    while (clock() < atof(arguments[1]) * CLOCKS_PER_SEC)
        one_round(text);
}
